from dataclasses import replace

import pytest

from nooa_opt.records import Comparison, Outcome, Standing
from nooa_opt.report import terminal
from nooa_opt.report.choices import choices


def member(name, score, usd, tied_with=()):
    return Standing(name, score, (score - 0.1, score + 0.1), usd, usd * 1e5, 1.0, 40, tied_with)


SEED, BEST = member("c0", 0.6, 0.01), member("c9", 0.8, 0.02)


def offered(other, *tests):
    return choices(Outcome("r2", "improved", 1.0, 100, SEED, BEST, (other, BEST), tests=tests))[1]


def held_out(verdict, score, interval, usd):
    pick = member("c3", score, usd)
    return Comparison(verdict, SEED, pick, score - SEED.score, interval, usd / SEED.cost_usd, (0.0, 1.0))


@pytest.mark.parametrize(
    ("test", "claim", "cost", "command"),
    [
        (held_out("improved", 0.75, (0.05, 0.25), 0.013), "scores 15 points more than", "1.3 times the", "r2"),
        (held_out("cheaper", 0.6, (-0.04, 0.04), 0.002), "got the same score as", "a fifth of the", "r2"),
        (held_out("cheaper", 0.59, (-0.04, 0.03), 0.0064), "cannot be told from", "64% of the", "r2"),
        (held_out("inconclusive", 0.6, (-0.3, 0.3), 0.01), "cannot be told from", "about the same", "r2 --force"),
        (held_out("worse", 0.3, (-0.5, -0.1), 0.0), "scores 30 points less than", "no model", ""),
    ],
)
def test_a_tested_member_is_described_by_its_held_out_figures(test, claim, cost, command):
    choice = offered(member("c3", 0.99, 0.005), test)
    assert choice.sentence.startswith(f"c3 {claim} the seed on held-out tasks ({test.pick.score:.0%} against 60%")
    assert choice.sentence.endswith(f"), at {cost} cost.")
    assert choice.command == (command and f"nooa-opt apply c3 --run {command}")


def test_the_same_score_comes_with_the_loss_that_is_not_ruled_out_and_a_gain_in_speed_is_named():
    test = replace(held_out("cheaper", 0.6, (-0.04, 0.04), 0.01), time_ratio=0.5)
    sentence = offered(test.pick, test).sentence
    assert "could be up to 4.0 points worse" in sentence and "is faster, taking half the time" in sentence


def test_an_untested_member_is_set_against_the_best_and_is_tied_only_if_the_search_says_so():
    apart, tied = (offered(member("c3", 0.78, 0.005, names)) for names in ((), ("c9",)))
    ending = ", at a quarter of the cost, but has had no held-out test."
    assert apart.sentence == f"c3 scored about 78% against 80% for c9 in the search{ending}"
    assert tied.sentence == f"c3 is tied with c9 in the search (about 78% against 80%, too close to call){ending}"
    assert tied.command == "nooa-opt apply c3 --run r2 --force"


def test_the_front_shows_a_tie_on_both_of_its_members_and_offers_each(capsys):
    outcome = Outcome("r2", "improved", 1.0, 100, SEED, BEST, (member("c3", 0.78, 0.005, ("c9",)), BEST))
    terminal.console().print(terminal.front_view(outcome))
    out = capsys.readouterr().out
    rows = {line.split()[0]: line.rstrip() for line in out.splitlines() if line.startswith("c")}
    assert rows["c3"].endswith("tied with c9") and rows["c9"].endswith("best, tied with c3")
    assert "nooa-opt apply c3 --run r2 --force" in out and "nooa-opt apply c9 --run r2 --force" in out


def test_a_seed_that_stands_alone_is_no_choice():
    assert choices(Outcome("r2", "inconclusive", 1.0, 100, SEED, SEED, (SEED,))) == []
