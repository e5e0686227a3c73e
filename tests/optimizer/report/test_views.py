import io
from dataclasses import replace
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

import nooa_opt
from nooa_opt.records import Exchange, Rollout, Trace
from nooa_opt.report import words
from nooa_opt.report.evidence import weigh
from nooa_opt.report.lines import hunks
from nooa_opt.report.live import Lines, Panel
from nooa_opt.report.transcript import passages
from tests.support.model_server import cell
from tests.support.sample_run import sample_run

LINES = st.lists(st.sampled_from("abcdefgh"), max_size=30)


@given(st.text(st.characters()))
def test_printable_text_has_no_control_character_and_can_be_encoded(text):
    shown = words.printable(text)
    assert not any(byte < 32 and byte not in b"\n\t" for byte in shown.encode())
    assert words.printable(shown) == shown


@given(LINES, LINES)
def test_hunks_account_for_every_line_that_differs(old, new):
    runs = [run for hunk in hunks("\n".join(old), "\n".join(new)) for run in hunk]
    removed, added = ([line for run in runs if run[0] for line in run[side]] for side in (1, 2))
    assert sorted(old + added) == sorted(new + removed)
    assert bool(runs) == (old != new)


def test_a_hunk_has_three_whole_lines_of_context_on_each_side():
    before = "".join(f"line {n}\n" for n in range(30))
    [[(_, above, _), change, (_, below, _)]] = hunks(before, before.replace("line 15", "lime 15"))
    assert (above, below) == (["line 12", "line 13", "line 14"], ["line 16", "line 17", "line 18"])
    assert change == (True, ["line 15"], ["lime 15"])


@pytest.mark.parametrize(
    ("amount", "text"), [(0, "$0.00"), (1234.5, "$1,234.50"), (0.25, "$0.250"), (4e-7, "$0.000000400")]
)
def test_small_sums_keep_their_digits(amount, text):
    assert words.dollars(amount) == text


@given(st.lists(st.floats(0, 50), min_size=1, max_size=6))
def test_rounded_parts_add_up_to_the_rounded_total(amounts):
    def number(text):
        return Decimal(text.lstrip("$"))

    amounts = [round(amount, 9) for amount in amounts]
    assert sum(map(number, words.dollar_parts(amounts))) == number(words.dollars(sum(amounts)))


def test_progress_never_gives_a_cost_of_zero_dollars():
    sample_run(ended="")
    outcome, screen = nooa_opt.load().outcome, io.StringIO()
    unpaid = replace(outcome.seed, cost_usd=0.0, tokens=120)
    Lines(Console(file=screen), budget=5).front(replace(outcome, front=(unpaid, outcome.best)))
    assert "c0 50% at 120 tokens, c1 95% at $0.00200" in screen.getvalue()


def test_answered_turns_are_examples_unless_an_earlier_call_asked_them():
    question, answer = {"role": "user", "content": "One?"}, {"role": "assistant", "content": "1"}
    again = Exchange("m", [question, answer, {"role": "user", "content": "Two?"}], answer)
    for earlier, kind in (((), "example"), ((Exchange("m", [question], answer),), "earlier")):
        found = list(passages(Rollout("c0", "t", 0, 0), Trace({}, 1, 2, (*earlier, again))))
        assert [passage.kind for passage in found[-4:]] == [kind, kind, "message", "reply"]


def test_samples_of_one_task_count_as_one_task():
    before = [Rollout("c0", "t", 0, 0.0), Rollout("c0", "unshared", 0, 1.0)]
    evidence = weigh(before, [Rollout("c1", "t", 0, 1.0), Rollout("c1", "t", 1, 0.0)], "search", "usd")
    assert (evidence.after.tasks, evidence.gain) == (1, 0.5)


def test_a_trace_shows_cells_as_code_and_survives_odd_messages():
    odd = {"role": "user", "content": [{"type": "image_url"}, 7], "tool_calls": [None]}
    trace = Trace({}, 1, 2, (Exchange("m", [odd], cell("x = 1\nprint(x)")),))
    *_, message, reply = passages(Rollout("c0", "t", 0, 0), trace)
    assert (message.text, reply.text) == ("[image_url]\n7\nnull", "execute_python:\nx = 1\nprint(x)")


def test_the_live_panel_shows_the_spend_the_front_and_what_is_being_tried():
    sample_run(ended="")
    screen = io.StringIO()
    panel = Panel(Console(file=screen, force_terminal=True, width=100, color_system=None), budget=5)
    panel.front(nooa_opt.load().outcome)
    panel.spent(1.25, 900, 40)
    panel.doing("Racing c4 [/bold]")
    panel.live.stop()
    for part in ("$1.25 of $5.00, 40 rollouts", "c1  95.0%", "Racing c4 [/bold]"):
        assert part in screen.getvalue()
