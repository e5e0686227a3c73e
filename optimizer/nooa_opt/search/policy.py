"""Every constant of the search, each with its reason."""

from dataclasses import dataclass

# An edit's fix rate and break rate each lie near one of these levels. The priors below give each level's chance.
RATES = (0.0, 0.04, 0.1, 0.2, 0.35, 0.55, 0.8, 1.0)
RATE_WIDTHS = (0.004, 0.02, 0.035, 0.06, 0.09, 0.12, 0.12, 0.03)


@dataclass(frozen=True)
class Policy:
    # What is believed before any rollout.
    fix_prior: tuple[float, ...] = (42, 10, 15, 15, 10, 5, 2, 1)  # over half of all edits fix something
    break_prior: tuple[float, ...] = (66, 18, 9, 3, 1, 0.5, 0.5, 2)  # most break nothing, and a few crash
    on_target_prior: tuple[float, ...] = (88, 8, 3, 0.6, 0.2, 0.1, 0.05, 0.05)  # fewer break, if they fix a shown task
    saving: float = 0.85  # a cost below this share of another is a real saving, and can earn a place on the front
    saving_prior: tuple[float, ...] = (35, 18, 20, 14, 6, 3, 2, 2)  # of the break rate, as such an edit took work away
    stack_prior: tuple[float, ...] = (96, 2, 1, 0.3, 0.2, 0.1, 0.1, 0.3)  # a merge seldom has an effect of its own
    prior_edits: float = 16  # an operator's own edits outweigh these priors once it has made this many
    aims_well: float = 0.7  # the chance that this reflector fixes what it is shown more often than other failures
    aim: tuple[float, float] = (3, 8)  # if so, by a factor of the first plus the second over the number shown
    missed_anyway: tuple[float, float] = (0.15, 0.98)  # a shown failure may have a second cause, or go by chance
    harmless_miss: float = 0.35  # on the odds that an edit breaks nothing, if it missed them all: it may be a guess
    shown_tasks: float = 6  # fixes of shown tasks count for about this many tasks at most: the edit was fitted to them
    least_variance: float = 0.04  # of one rollout, so that no short streak passes for certainty

    # What is worth paying for.
    edit_price: float = 0.003  # the score that an edit must gain to be worth reading and keeping
    stack_gain: float = 0.01  # and to be worth the rollouts that stacking it takes
    hope: float = 0.03  # the gain that is expected of an operator before its first try
    fading: float = 0.9  # the weight of a proposal's result, for each proposal that has come since
    second_chances: float = 0.3  # evidence is this much dearer for each affordable proposal, which may undo a mistake
    cheap_beside_proposal: float = 0.2  # the share of its price that may go on showing more, or on testing its edit
    final_discount: float = 0.05  # on the price of evidence, once no proposal competes for the money
    most_rollouts: int = 5000  # a free rollout takes time, so it is priced as if the limits allowed only this many
    batch: int = 4  # the fewest rollouts between two estimates
    contenders: int = 6  # the candidates that are considered for the next rollouts
    steps_at_once: int = 6  # at most, as each is blind to the others' results, which costs score
    proposals_in_turn: int = 5  # a run that affords six times this many may overlap them, and more for each again

    # Which parent is rewritten.
    other_turns: tuple[int, int] = (3, 8)  # one proposal in this many is for an end of the front; with `--goal score`
    branch_cost: float = 0.5  # a candidate below this share of the leader's cost is worth work of its own
    branch_patience: int = 4  # proposals on it that do not help, after which it is left
    flawless_for_now: int = 16  # passes and no failure, after which the search turns to cost
    lessons: int = 2  # of a cheap branch's failures, which the leader runs to show how it is done

    # What the user's goal is worth.
    score_leaning: float = 0.2  # on the worth of a saving, with `--goal score`
    saving_leaning: float = 0.25  # on the worth of a gain over the seed, with `--goal cost` or `latency`
    over_limit: tuple[float, float] = (
        0.25,
        0.2,
    )  # over a limit, what is left of a score, and the loss for each tenfold

    # What the reflector gets.
    hidden_every: int = 3  # one search task in this many is never shown, so that every edit can be judged
    most_hidden: int = 128  # groups of tasks. More would seldom be run, and are of more use as examples
    several_failures: tuple[int, int] = (4, 24)  # the fewest and the most that are shown, unless it is just one
    first_edits: int = 8  # whose size shows whether it works on several failures at a time
    edit_lines: tuple[int, float] = (3, 1.8)  # a large edit's, and the mean below which it is shown only one
    targets_run: int = 8  # of the failures shown, as more would add little evidence
    dearer_edit: float = 4  # how many times its parent's cost an edit is allowed for, until it has run
    first_fix: float = 0.3  # the fixes that a reflection makes even if it works on only one failure
    further_fixes: tuple[float, float] = (0.29, 12)  # a guess at the share of the others that it fixes, and its weight
    slow_fading: float = 0.98  # of that share, as it changes with what is left to mend
    fixes_for_most: float = 0.87  # at that share, it is shown the most
    times_shown: int = 3  # a failure that has been shown this often no longer saves looking for another
    most_findings: int = 2  # about one failure. After a second opinion, asking again only costs money
    looking_share: float = 0.125  # of the limits, at most, to find one proposal's failures, or to run its edit on them
    looking_beside_proposal: float = 0.5  # the share of its price that may go on finding its failures
    trim_up_to: int = 2  # an edit that was meant for this few failures is cut down to what fixes them
    reflector_turns: int = 5  # each sends the whole prompt again; 1 is a single call with no tools
    stalled_after: int = 5  # proposals without a new leader, after which it is asked for a new design

    # When to stop.
    patience: int = 40  # proposals without a new leader
    barren: int = 8  # proposals in a row that gave no candidate; also the patience of a run with no reflector
    fewest_rollouts: int = 20  # limits that allow fewer can show nothing
    hopeless_seconds: float = 120  # for the embedded model's first tasks, on a suite that needs a strong one
    flawless_after: int = 200  # tasks, after which no more failures of one candidate are sought

    # What is kept for the end.
    final_share: float = 0.04  # of the limits, to settle which candidate is best
    test_share: float = 0.35  # of the limits, at most
    enough_test_tasks: int = 32  # fewer seldom give a verdict, so no runner-up may cut the test below this
    most_test_tasks: int = 500
    matching_tasks: int = 32  # a cheaper rewrite that loses none of this many to the best takes its place
    front_tasks: tuple[int, int] = (16, 100)  # each member is run on between these many tasks
    front_share: float = 0.02  # as this share of the limits allows
    tie_share: float = 0.05  # or this share, while it cannot be told from its neighbour


POLICY = Policy()
