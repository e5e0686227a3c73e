"""Starts a run, or reopens one, and takes it to its verdict."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from nooa_opt.broker.core import Broker
from nooa_opt.errors import BadInput, LimitReached
from nooa_opt.operators import Operator, choose_operators
from nooa_opt.operators.investigator import Investigator
from nooa_opt.progress import Progress
from nooa_opt.records import REPLACED_MODELS, SEED, Candidate, Decision, Outcome, Proposal, Rejection
from nooa_opt.rewrite.edits.retarget import other_models, with_model
from nooa_opt.rewrite.gates.checks import Gates
from nooa_opt.rewrite.trees.kinds import is_python
from nooa_opt.rewrite.trees.project import Project, entry_path
from nooa_opt.rollout.run_setup import RunSetup, open_setup
from nooa_opt.rollout.runner import Runner
from nooa_opt.rollout.scorer_check import require_sound_scorer
from nooa_opt.search.final_test import reopen
from nooa_opt.search.limits import limits_of
from nooa_opt.search.loop import Search
from nooa_opt.search.notes import announce_run
from nooa_opt.search.policy import POLICY, Policy
from nooa_opt.settings import Settings
from nooa_opt.store.runs import ActiveRun, open_run, start_run
from nooa_opt.tree import Tree
from nooa_tasks.groups import related_to


async def evolve(settings: Settings, progress: Progress, *, resume: bool = False, policy: Policy = POLICY) -> Outcome:
    async with open_setup(settings) as setup:
        setup, entrants = setup.without_held_tasks(), list[Proposal]()
        if settings.start_from:
            setup, entrants = _after_run(setup, settings.start_from)
        setup.require_fit_to_search()
        gates, raised = _gates(setup), resume and _raises_a_limit(settings)
        async with Investigator(settings, setup.suite.private_paths) as investigator:
            operators = choose_operators(settings, investigator.ask)
            with start_run(settings, setup.identity, resume=resume) as run:
                earlier = run.journal.outcome()
                if earlier and earlier.ended and run.journal.fact("picked", Outcome):
                    if not raised:
                        progress.note(f"{earlier.run} has its verdict. To search on, resume it with a larger limit.")
                        return earlier
                    reopen(run.journal)
                announce_run(setup, progress)
                search = await _search(setup, run, progress, gates, operators, policy)
                return await search.complete(entrants if len(search.population.candidates) == 1 else ())


def _raises_a_limit(settings: Settings) -> bool:
    stored = open_run()
    with closing(stored.journal):
        return any(new > old for new, old in zip(limits_of(settings), limits_of(stored.settings), strict=True))


async def submit(
    edit: Mapping[str, str], progress: Progress, run: str | None = None, budget: float | None = None
) -> tuple[Candidate, Decision] | Rejection:
    """Score the user's own edit into a run. It is paid from the run's budget, which `budget` replaces.

    Editable files that `edit` lacks are taken as they now stand.
    """
    stored = open_run(run)
    with closing(stored.journal):
        settings, candidates = stored.settings, stored.journal.events(Candidate)
    settings = settings if budget is None else replace(settings, budget=budget)
    async with open_setup(replace(settings, max_rollouts=None, max_time=None)) as setup:
        seed, tree = candidates[0], candidates[0].tree | setup.files | edit
        setup, parent = (
            replace(setup, source=seed.source, files=seed.files).without_held_tasks(),
            _nearest(candidates, tree),
        )
        setup.workers.hold_to(seed.source, seed.files)  # the files on disk may already hold the edit
        proposal = Proposal(tree.source, "The user's own edit.", (parent.id,)).making(tree, parent.tree)
        with start_run(settings, setup.identity, resume=True, name=stored.id) as active:
            try:
                return await (await _search(setup, active, progress, _gates(setup))).enter(proposal)
            except LimitReached as limit:
                advice = f"Raise the run's budget of ${settings.budget:g} with --budget."
                raise BadInput(f"The edit could not be scored in {stored.id}: {limit}. {advice}") from limit


def _nearest(candidates: Sequence[Candidate], tree: Tree) -> Candidate:
    """The one that the user most likely edited. A child has all of its parent's files."""

    def distance(other: Tree) -> int:
        return sum(
            len({*text.splitlines()} ^ {*other.get(x, "").splitlines()}) for x, text in tree.since(other).items()
        )

    return min((x for x in candidates if x.files.keys() <= tree.files.keys()), key=lambda x: distance(x.tree))


def _gates(setup: RunSetup) -> Gates:
    settings, edit = setup.settings, tuple(setup.workers.edited.named)
    project = Project(Tree(setup.source, setup.files), entry_path(settings.agent), edit, setup.editable, setup.readable)
    return Gates(
        project,
        setup.entry,
        setup.search_tasks,
        models=setup.models.allowed,
        only=settings.only,
        freeze=settings.freeze,
        unrunnable=setup.workers.objection,
    )


async def _search(
    setup: RunSetup,
    run: ActiveRun,
    progress: Progress,
    gates: Gates,
    operators: Sequence[Operator] = (),
    policy: Policy = POLICY,
) -> Search:
    journal = run.journal
    broker = Broker(setup.models, journal, setup.settings)
    runner = Runner(setup.suite, setup.entry, setup.workers, broker)
    # A scorer may be mended after a fault, so long as it still gives every score on record.
    if journal.fact("scorer", str) not in (None, setup.scorer_digest) and (
        changed := await runner.first_rescored((rollout, journal.trace(rollout)) for rollout in journal.rollouts())
    ):
        raise BadInput(f"Cannot resume run {run.id}: the scorer has changed, and so may task {changed.task}'s score.")
    if not journal.rollout_count():
        await require_sound_scorer(setup, runner, len(setup.suite.tasks))
    journal.set_fact("scorer", setup.scorer_digest)
    journal.set_fact(REPLACED_MODELS, list(setup.models.aliases) if setup.settings.model else [])
    return Search(setup, run, broker, runner, operators, gates, progress, policy)


def _after_run(setup: RunSetup, name: str) -> tuple[RunSetup, list[Proposal]]:
    """The earlier run's front, to be tried first. What it searched on, or is related to that, is no test."""
    with closing((earlier := open_run(name)).journal) as journal:
        outcome, candidates, models = journal.outcome(), journal.events(Candidate), earlier.settings.model
        if outcome is None:
            raise BadInput(f"{name} has no front to start from.")
        searched = {rollout.task: rollout for rollout in journal.rollouts() if not rollout.test}
        gone = searched.keys() - {task.id for task in setup.suite.tasks}
        inputs = [journal.trace(searched[task]).inputs for task in gone]
    front = {standing.id for standing in outcome.front}
    seed = Tree(setup.source, setup.files)
    entrants = [
        Proposal(x.source, f"{x.id} of {name}.", (SEED,), x.shown).making(
            _carried(x, candidates[0], seed, models), seed
        )
        for x in candidates
        if x.id in front
    ]
    used = related_to(setup.suite.tasks, set(searched).union(*(entrant.shown for entrant in entrants)), inputs)
    sealed = [task for task in setup.test_tasks if task.id not in used]
    return replace(setup, test_tasks=sealed), [x for x in entrants if x.over(seed) != seed]


def _carried(member: Candidate, then: Candidate, seed: Tree, models: Sequence[str]) -> Tree:
    """Today's seed, with the files that an earlier run's candidate changed, or all of them if it is that run's seed."""
    files = member.tree.since(then.tree) or {path: text for path, text in then.tree.items() if path in seed}
    for path, text in files.items():
        if models and is_python(path, text, today := seed.get(path, "")):  # `apply` may have moved it to `models`
            files[path] = with_model(text, [*models, *other_models(today, models)])
    return seed | files
