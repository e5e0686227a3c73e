import asyncio
import copy
import subprocess
import sys
import threading
from email.utils import formatdate

import pytest

from nooa.common.redact import redact
from nooa.unifiedllm.failures import from_response
from nooa.unifiedllm.providers import ProviderError, send_once
from nooa.unifiedllm.retry import RetryConfig
from nooa.unifiedllm.transport import Transport
from tests.support.model_server import Raw, cell

HELLO = [{"role": "user", "content": "hello"}]
QUICK = {"base_delay": 0, "rate_limit_base_delay": 0}


@pytest.fixture(params=["direct", "litellm"])
def to(request):
    """Makes a request for a server. A keyword that only litellm knows sends it that way."""
    route = {"metadata": {}} if request.param == "litellm" else {}
    return lambda server, **fields: {"model": "openai/m", "messages": HELLO, "api_base": server.url, **route, **fields}


def refusal(status, message="no", **headers):
    return Raw(status, {"error": {"message": message}}, headers)


async def test_sampling_reaches_the_provider_and_tool_calls_come_back(serve, to):
    server = serve(lambda _: cell("1"))
    reply = await send_once(to(server, temperature=0.25, max_tokens=77, extra_body={"top_k": 3}))
    assert server.requests == [{"model": "m", "messages": HELLO, "temperature": 0.25, "max_tokens": 77, "top_k": 3}]
    assert reply["finish_reason"] == "tool_calls"
    assert reply["message"]["tool_calls"][0]["function"]["name"] == "execute_python"
    assert reply["usage"]["prompt_tokens"] == server.usage[0]["prompt_tokens"]


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (refusal(500), "transient"),
        (refusal(529), "transient"),
        (Raw(0), "transient"),
        (Raw(200, {"error": {"message": "upstream failed", "code": 502}}), "transient"),
        (refusal(429), "rate_limit"),
        (refusal(429, "You exceeded your current quota, please check your plan"), "quota"),
        (refusal(429, "You exceeded your current quota. Please retry in 7s."), "rate_limit"),
        (refusal(400, "Your credit balance is too low"), "quota"),
        (refusal(429, "You have no credits remaining."), "quota"),
        (refusal(429, "Your prepayment credits are depleted."), "quota"),
        (refusal(429, "Retry in 7s. 'quotaId': 'GenerateRequestsPerDayPerProjectPerModel'"), "quota"),
        (Raw(400, {"error": {"message": "A context window?", "code": "tool_use_failed"}}), "bad_generation"),
        (refusal(401), "auth"),
        (refusal(404, "The model does not exist"), "not_found"),
        (refusal(400, "This model's maximum context length is 8 tokens"), "context_overflow"),
        (refusal(400, "content_policy_violation"), "filtered"),
        (refusal(400), "bad_request"),
    ],
)
async def test_failures_are_sorted_and_not_retried_in_secret(serve, to, response, kind):
    server = serve(lambda _: response)
    with pytest.raises(ProviderError) as caught:
        await send_once(to(server))
    assert (caught.value.kind, len(server.requests)) == (kind, 1)


async def test_a_silent_server_is_a_timeout(serve, to):
    release = threading.Event()
    server = serve(lambda _: release.wait(30) and "late")
    with pytest.raises(ProviderError) as caught:
        await send_once(to(server, timeout=0.1))
    release.set()
    assert caught.value.kind == "timeout"


async def test_an_error_holds_the_wait_but_not_the_key(serve, to):
    server = serve(lambda _: refusal(429, "slow down, opensesame-key", **{"Retry-After": "7"}))
    with pytest.raises(ProviderError, match="slow down") as caught:
        await send_once(to(server, api_key="opensesame-key"))
    assert caught.value.retry_after == 7
    assert "opensesame" not in str(caught.value)
    assert RetryConfig().delay(caught.value, 0) >= 7


def test_retry_after_may_be_a_date_or_nonsense():
    assert from_response(503, "", {"retry-after": formatdate(2**33, usegmt=True)}).retry_after > 1e9
    assert from_response(503, "", {"retry-after": "soon"}).retry_after is None


@pytest.mark.parametrize(
    ("body", "seconds"), [('{"retryDelay": "34s"}', 34), ("Try again in 1m2.5s.", 62.5), ("try again in 250ms", 0.25)]
)
def test_the_wait_may_be_in_the_body(body, seconds):
    assert from_response(429, body, {}).retry_after == seconds


@pytest.mark.parametrize(
    ("complaint", "attempts"),
    [("temperature is not supported", 2), ("System role not supported", 1), ("Unknown field prompt_cache_key", 1)],
)
async def test_a_complaint_that_a_workaround_does_not_end_is_raised(serve, to, complaint, attempts):
    server = serve(lambda _: refusal(400, complaint))
    with pytest.raises(ProviderError, match=complaint):
        await send_once(to(server, temperature=0))
    assert len(server.requests) == attempts


async def test_missing_usage_is_not_zero_usage(serve, to):
    server = serve(lambda _: Raw(200, {"choices": [{"message": {"role": "assistant", "content": "hi"}}]}))
    assert (await send_once(to(server)))["usage"] is None


async def test_refused_parameters_are_worked_around_and_remembered(serve, to):
    complaints = {
        "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "response_format": "This response_format type is unavailable now",
    }
    server = serve(lambda sent: next((refusal(400, complaints[key]) for key in complaints if key in sent), "ok"))
    shape = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"type": "object", "title": "Shape"}}}
    for _ in range(2):
        await send_once(to(server, temperature=0, max_tokens=9, top_p=0.5, response_format=shape))
    assert len(server.requests) == 5
    assert server.requests[-1].keys() == {"model", "messages", "max_completion_tokens", "top_p"}
    assert "Shape" in server.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("response", "attempts"), [(refusal(503), 4), (Raw(0), 4), (refusal(429), 7), (refusal(401), 1)]
)
async def test_the_default_transport_retries_by_its_config(serve, to, response, attempts):
    server, told = serve(lambda _: response), []
    config = RetryConfig(**QUICK, on_retry=lambda number, *_: told.append(number))
    with pytest.raises(ProviderError):
        await Transport().send(to(server, retry_config=config))
    assert (len(server.requests), told) == (attempts, list(range(1, attempts)))


async def test_an_empty_reply_is_retried_on_request(serve, to):
    replies = iter([refusal(500), "", "at last"])
    config = RetryConfig(**QUICK, retry_on_empty_content=True)
    reply = await Transport().send(to(serve(lambda _: next(replies)), retry_config=config))
    assert reply["message"]["content"] == "at last"


async def test_the_responses_api_is_used_on_request(serve, to):
    text = {"type": "output_text", "text": "hi", "annotations": []}
    output = [{"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]}]
    usage = {"input_tokens": 5, "output_tokens": 2, "total_tokens": 7}
    body = {"id": "r", "object": "response", "created_at": 0, "model": "m", "status": "completed"}
    server = serve(lambda _: Raw(200, body | {"output": output, "usage": usage}))
    reply = await send_once(to(server, client_type="responses"))
    assert "input" in server.requests[0]
    assert (reply["message"]["content"], reply["usage"]["prompt_tokens"]) == ("hi", 5)


async def test_claude_gets_cache_markers_and_the_history_stays_as_it_was(serve):
    usage = {"input_tokens": 5, "output_tokens": 2, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 10}
    body = {"id": "m", "type": "message", "role": "assistant", "model": "claude", "stop_reason": "end_turn"}
    server = serve(lambda _: Raw(200, body | {"content": [{"type": "text", "text": "hi"}], "usage": usage}))
    turns = [("system", "rules"), ("user", "a"), ("assistant", "b"), ("user", "changes every turn")]
    messages = [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in turns]
    before = copy.deepcopy(messages)
    request = {"model": "anthropic/claude-sonnet-5-5", "messages": messages, "api_base": server.url, "api_key": "dummy"}
    reply = await send_once(request)
    sent = server.requests[0]
    marked = ["cache_control" in str(part) for part in [sent["system"], *sent["messages"]]]
    assert marked == [True, True, False, False]
    assert messages == before
    details = reply["usage"]["prompt_tokens_details"]
    assert (reply["usage"]["prompt_tokens"], details["cached_tokens"]) == (105, 90)
    assert reply["usage"]["cache_creation_input_tokens"] == 10


def test_one_loop_after_another_leaves_nothing_open_and_needs_no_litellm(serve):
    request = {"model": "openai/m", "messages": HELLO, "api_base": serve(lambda _: "hi").url}
    program = (
        "import asyncio, sys; from nooa.unifiedllm.providers import send_once\n"
        f"for _ in range(2): asyncio.run(send_once({request}))\n"
        "assert 'litellm' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-W", "error", "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


async def test_calls_overlap(serve, to):
    together = threading.Barrier(8)
    server = serve(lambda _: str(together.wait(30)))
    replies = await asyncio.gather(*(send_once(to(server)) for _ in range(8)))
    assert sorted(reply["message"]["content"] for reply in replies) == list("01234567")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("got dummy-key-for-tests.", "got [redacted]."),
        ("sk-ant-" + "x" * 30, "[redacted]"),
        ("Authorization: Bearer abcd1234efgh", "Authorization: Bearer [redacted]"),
        ('{"api_key": "abcd1234efgh"}', '{"api_key": "[redacted]"}'),
        ("postgres://me:hunter2@db/x", "postgres://me:[redacted]@db/x"),
        ("api_key=settings.api_key, max_tokens=12345678, task-based-learning-methods", None),
    ],
)
def test_secrets_are_redacted_and_ordinary_text_is_not(text, shown):
    assert redact(text) == (shown or text)
