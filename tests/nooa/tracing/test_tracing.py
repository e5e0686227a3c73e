import json
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import pytest
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel

from nooa import Agent, hidden, no_trace
from nooa.frames import current_call_id
from nooa.tracing import disable_tracing, enable_tracing, exporters, flush_traces, set_session
from nooa.unifiedllm import FakeLLMClient
from tests.support.model_server import cell
from tests.support.replies import result

KEY = "sk-abcdefghijklmnop1234"


class Total(BaseModel):
    amount: int


class Card(NamedTuple):
    owner: str
    pin: Annotated[str, hidden]


@dataclass
class Account:
    pin: Annotated[str, hidden]


@dataclass(slots=True)
class Parcel:
    content: object


class Till(Agent):
    async def checkout(self, prices: list[int], tip: int = 0) -> Total:
        self.call_id = current_call_id()
        prices.append(tip)
        return Total(amount=await self.add(prices))

    async def add(self, prices: list[int]) -> int: ...

    def echo(self, given, pin: Annotated[str, hidden] = "4321"):
        if given == "fail":
            raise ValueError(f"bad {KEY}")
        return given

    @no_trace
    async def private(self, text: str) -> int: ...


@pytest.fixture
def records():
    enable_tracing("logs/traces.jsonl")
    yield lambda: [json.loads(line) for line in Path("logs/traces.jsonl").read_text().splitlines()]
    disable_tracing()


async def test_nothing_is_written_until_tracing_is_turned_on(model, tmp_path):
    await Till(llm=model(result(1))).checkout([1])
    assert not list(tmp_path.iterdir())


async def test_an_outermost_call_is_one_record_with_its_steps_inside(model, records):
    agent = Till(llm=model(cell("return_result(sum(prices))")))
    await agent.checkout([1, 2])
    (record,) = records()
    assert (record["class"], record["method"], record["id"]) == ("Till", "checkout", agent.call_id)
    assert (record["arguments"], record["result"]) == ({"prices": [1, 2], "tip": 0}, {"amount": 3})
    request, code, method = record["spans"]
    assert [span["kind"] for span in record["spans"]] == ["model", "cell", "method"]
    assert (request["parent"], code["parent"], method["parent"]) == (method["id"], method["id"], record["id"])
    assert request["attributes"]["usage"]["total_tokens"] > 0


def test_secrets_and_hidden_arguments_are_kept_out(records):
    agent = Till(llm=FakeLLMClient())
    agent.echo({"note": f"line\n{KEY}", "password": "hunter2hunter2", "other": "dummy-key-for-tests", "n": "fine"})
    with pytest.raises(ValueError, match="bad"):
        agent.echo("fail")
    assert not any(secret in str(records()) for secret in (KEY, "hunter2", "dummy-key", "'4321'"))
    assert records()[0]["result"]["n"] == "fine"
    assert records()[1]["error"] == "ValueError: bad [redacted]"


@pytest.mark.parametrize("given", [object(), float("nan"), b"\xff", "x" * 2_000_000], ids=type)
def test_what_has_no_json_form_is_previewed(records, given):
    Till(llm=FakeLLMClient()).echo(given)
    assert records()[0]["previewed"] == ["given", "result"]
    assert len(str(records())) < 10_000


@pytest.mark.parametrize("wrap", [lambda x: {"rows": x}, lambda x: deque([x]), Parcel], ids=["dict", "deque", "slots"])
def test_tracing_consumes_no_iterator_and_shows_no_hidden_field_however_they_are_held(records, wrap):
    agent, rows = Till(llm=FakeLLMClient()), iter([1, 2])
    for held in (rows, Card("Ada", "sesame"), Account("sesame")):
        agent.echo(wrap(held))
    assert list(rows) == [1, 2]
    assert "sesame" not in str(records())
    assert "Ada" in str(records())


async def test_no_trace_covers_all_that_happens_inside(model, records):
    await Till(llm=model(cell("return await self.add([1])"), result(1))).private("x")
    assert records() == []


async def test_an_untraced_call_does_not_reach_a_later_span_through_the_history(model):
    exporter, llm = InMemorySpanExporter(), model(result(1), result(2))
    enable_tracing(exporters=[exporter])
    await (till := Till(llm=llm)).private("a patient's record")
    await till.add([2])
    disable_tracing()
    spans = [dict(span.attributes) for span in exporter.get_finished_spans()]
    assert (len(spans), "patient" in str(llm.requests[-1]), "patient" in str(spans)) == (2, True, False)


async def test_spans_reach_an_opentelemetry_exporter(model, tmp_path):
    exporter = InMemorySpanExporter()
    enable_tracing(exporters=[exporter])
    await Till(llm=model(cell(f"print('{KEY}')\nreturn 3"))).checkout([3])
    disable_tracing()
    spans = {span.name: span for span in exporter.get_finished_spans()}
    assert spans["In[1]"].parent.span_id == spans["Till.add"].context.span_id
    assert spans["Till.checkout"].attributes["nooa.result"] == '{"amount": 3}'
    assert KEY not in str([dict(span.attributes) for span in spans.values()])
    assert not list(tmp_path.iterdir())


async def test_spans_carry_the_attributes_that_viewers_read(model):
    exporter, llm = InMemorySpanExporter(), model(*[cell("1")] * 30, cell("return 3"))
    enable_tracing("traces.jsonl", exporters=[exporter])
    await Till(llm=llm).add([3])
    disable_tracing()
    *_, request, code, method = (span.attributes for span in exporter.get_finished_spans())
    assert [span["openinference.span.kind"] for span in (request, code, method)] == ["LLM", "TOOL", "AGENT"]
    assert [span["gen_ai.operation.name"] for span in (request, code, method)] == [
        "chat",
        "execute_tool",
        "invoke_agent",
    ]
    assert (method["input.value"], method["output.value"], code["input.value"]) == ('{"prices": [3]}', "3", "return 3")
    assert (request["llm.model_name"], request["gen_ai.provider.name"]) == ("scripted", "openai")
    assert request["llm.token_count.prompt"] == request["gen_ai.usage.input_tokens"] > 0
    assert request["llm.input_messages.0.message.content"] == llm.requests[-1]["messages"][0]["content"]
    assert request["llm.output_messages.0.message.tool_calls.0.tool_call.function.name"] == "execute_python"
    assert len(json.loads(request["input.value"])) == len(llm.requests[-1]["messages"])
    assert not any(span.dropped_attributes for span in exporter.get_finished_spans())
    assert "live Python session" not in Path("traces.jsonl").read_text()


async def test_the_file_exporter_writes_otlp_for_each_session(model):
    enable_tracing([exporters.jsonl("spans")], experiment="first")
    set_session("../run 1")
    await Till(llm=model(cell("return 3"))).add([3])
    flush_traces()
    lines = [json.loads(line)["resourceSpans"][0] for line in Path("spans/.._run_1.jsonl").read_text().splitlines()]
    disable_tracing()
    request, code, method = (line["scopeSpans"][0]["spans"][0] for line in lines)
    assert (request["parentSpanId"], code["parentSpanId"], method["parentSpanId"]) == (*[method["spanId"]] * 2, "")
    assert {"key": "session.id", "value": {"stringValue": "../run 1"}} in method["attributes"]
    assert {"key": "experiment", "value": {"stringValue": "first"}} in lines[0]["resource"]["attributes"]


def test_langfuse_is_a_collector_with_a_password(monkeypatch):
    monkeypatch.setattr(exporters, "otlp", lambda *settings: settings)
    monkeypatch.setenv("LANGFUSE_HOST", "https://langfuse.example/")
    monkeypatch.delenv("LANGFUSE_SECRET_KEY", raising=False)
    address = "https://langfuse.example/api/public/otel/v1/traces"
    assert exporters.langfuse(public_key="a", secret_key="b") == (address, {"Authorization": "Basic YTpi"})
    with pytest.raises(ValueError, match="needs LANGFUSE_SECRET_KEY"):
        exporters.langfuse(public_key="a")


async def test_a_line_names_its_agent_and_its_session(records):
    first, second = Till(llm=FakeLLMClient()), Till(llm=FakeLLMClient())
    first.echo(1)
    set_session("visit")
    second.echo(2)
    found = [(line["instance"], line["session"]) for line in records()]
    assert found == [(first.agent_id, None), (second.agent_id, "visit")]
