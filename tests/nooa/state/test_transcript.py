from hypothesis import given
from hypothesis import strategies as st

from nooa import Image
from nooa.events import LLMOutput, Message, PythonOutput, Task
from nooa.state.transcript import Transcript
from nooa.unifiedllm.turns import alternating
from tests.support.replies import assert_alternates, assert_well_formed, tools

LOGO = Image.from_bytes(b"logo", media_type="image/png")
EVENTS = [
    Task("First.", media=(LOGO,)),
    Task("Second.", media=(LOGO,)),
    Message("Hello."),
    LLMOutput("Text."),
    *(LLMOutput("", {"role": "assistant"} | tools(("execute_python", {})), ("1",), model) for model in "ab"),
    PythonOutput(stdout="one", tool_call_id="call_0"),
    PythonOutput(stdout="two", tool_call_id="call_0", media=(LOGO,)),
]
EDITS = st.lists(st.tuples(st.integers(0, len(EVENTS)), st.permutations(EVENTS), st.integers(0, len(EVENTS))))


@given(EDITS, st.sampled_from(["a", None]))
def test_a_kept_transcript_gives_what_a_new_one_gives(edits, tool_user):
    kept, events = Transcript(tool_user), []
    for keep, others, size in edits:
        events = list(dict.fromkeys(events[:keep] + others[:size]))
        task = next((event for event in events if isinstance(event, Task)), None)
        fresh = Transcript(tool_user)
        for transcript in (kept, fresh):
            transcript.update(events)
        messages = kept.messages(task, [], "Reworded.")
        assert messages == fresh.messages(task, [], "Reworded.")
        assert kept.chars == sum(len(event.text) for event in events)
        assert str(messages).count(LOGO.data_url) == any(event.media for event in events)
        request = {"messages": alternating(messages), "tools": tool_user}
        assert_well_formed(request)
        assert_alternates(request)
