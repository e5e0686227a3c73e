"""The engine, on a model whose next token depends on all that its slot holds, so that any mix-up shows."""

from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from nooa.local.engine import Engine, Job

END = 0


def scrambled(tokens):
    return hash(tuple(tokens)) % 4 + 1


class Model:
    def __init__(self, following=scrambled, room=10_000, can_rewind=True):
        self.following, self.room, self.can_rewind = following, room, can_rewind
        self.slots, self.passes = defaultdict(list), []

    def read(self, rows):
        if len({id(cell) for cells in self.slots.values() for cell in cells}) + len(rows) > self.room:
            return False
        self.passes.append(len(rows))
        self.outputs = []
        for row in rows:
            cells = self.slots[row.slot]
            assert row.position == len(cells)
            cells.append(row)
            self.outputs.append(self.following([cell.token for cell in cells]) if row.predicts else None)
        return True

    def logits(self, row):
        return self.outputs[row]

    def forget(self, slot, start):
        assert self.can_rewind or not start
        del self.slots[slot][start:]

    def share(self, source, target):
        self.slots[target] += self.slots[source]

    def piece(self, token):
        return str(token or "").encode()

    def ends_reply(self, token):
        return token == END


def job(prompt, most, stops=()):
    return Job(list(prompt), len(prompt) + most, int, stops)


def finish(engine, *jobs):
    engine.waiting += jobs
    for _ in range(2000):
        if all(each.finish_reason for each in jobs):
            return
        engine.step()
    raise AssertionError("The engine is stuck.")


@given(
    st.lists(st.lists(st.integers(1, 2), min_size=1, max_size=12), min_size=1, max_size=24),
    st.sampled_from([24, 40, 10_000]),
    st.booleans(),
)
def test_replies_written_together_in_little_room_are_those_written_alone(prompts, room, can_rewind):
    jobs = [job(prompt, 12) for prompt in prompts]
    finish(Engine(Model(room=room, can_rewind=can_rewind)), *jobs)
    for prompt, done in zip(prompts, jobs, strict=True):
        alone = list(prompt)
        for _ in range(12):
            alone.append(scrambled(alone))
        assert (done.tokens, done.finish_reason) == (alone, "length")


def test_two_long_prompts_are_read_once_each_however_their_calls_alternate():
    model = Model(lambda tokens: END)
    finish(Engine(model), *(job([1 + number % 2] * 300 + [10 + number], 5) for number in range(40)))
    assert sum(model.passes) < 2 * 300 + 40 * 4


def test_replies_share_passes_and_one_that_repeats_its_prompt_needs_fewer():
    together, repeating = Model(lambda tokens: len(tokens) + 100), Model(lambda tokens: tokens[-1] % 9 + 1)
    finish(Engine(together), *(job([number], 40) for number in range(1, 9)))
    finish(Engine(repeating), job([*range(1, 10), 1, 2], 40))
    assert len(together.passes) < 50
    assert len(repeating.passes) <= 11


def test_a_reply_ends_before_its_stop_text_and_a_cancelled_one_gets_no_more_tokens():
    engine, dropped, kept = Engine(Model(lambda tokens: tokens[-1] + 1)), job([20], 50), job([1], 50, [b"45"])
    engine.waiting.append(dropped)
    engine.step()
    engine.cancel(dropped)
    finish(engine, kept)
    assert (kept.text, kept.finish_reason, dropped.text) == (b"23", "stop", b"21")
