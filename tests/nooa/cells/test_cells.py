import asyncio
import importlib
import linecache
import re
import subprocess  # noqa: F401  (cells must not reach it through this module)
import sys
import time
from pathlib import Path
from time import sleep  # noqa: F401

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa import Agent, CodeActStrategy, hidden, strategy
from nooa.cells import watchdog
from nooa.common.clipping import Clipped
from nooa.config import CaptureConfig, CodeActConfig, TruncationConfig
from nooa.unifiedllm import FakeLLMClient, LLMResponse, ToolCall
from tests.support.model_server import cell, prompt_of, value
from tests.support.replies import last_output, result

_RATE = 3
with hidden:
    PASSPHRASE = "open sesame"


def coder(*cells, formatter=None, truncation=None, **config):
    """An agent that runs these cells and then finishes."""

    class Coder(Agent):
        @strategy(CodeActStrategy(CodeActConfig(**config), error_formatter=formatter))
        async def work(self, input: object = None) -> None: ...

        async def fetch(self) -> int:
            return 1

        async def leave(self):
            sys.exit(3)

        def leave_now(self):
            sys.exit(4)

        def nap(self):
            time.sleep(60)

        @hidden
        def secret(self):
            return "reachable"

    calls = [ToolCall(**cell(code)["tool_calls"][0]["function"], id="call") for code in (*cells, "return")]
    llm = FakeLLMClient(LLMResponse(None, "", [call], "tool_calls", {}) for call in calls)
    return Coder(llm=llm, truncation=truncation)


async def outputs(*cells, argument=None, **options):
    agent = coder(*cells, **options)
    await agent.work(argument)
    return [event.text for event in agent.events.query(type="PythonOutput")][:-1]


async def test_variables_last_and_the_last_expression_is_shown():
    shown = await outputs("x = await self.fetch()", "print('a')\nx + 1", "Out[2] + Out[-1]", "print(variables())")
    assert shown == ["(no output)", "a\nOut[2]: 2", "Out[3]: 4", "input = None\nx = 1"]


async def test_a_traceback_shows_the_cells_lines_and_nothing_of_the_runtime():
    _, error, syntax = await outputs("def f(n):\n    return 1 / n", "print('before')\nf(0)", "x = (")
    assert error == (
        "before\nCell In[2], line 2\n      1 print('before')\n----> 2 f(0)\n"
        "Cell In[1], line 2, in f\n      1 def f(n):\n----> 2     return 1 / n\nZeroDivisionError: division by zero"
    )
    assert syntax == "Cell In[3], line 1\n----> 1 x = (\nSyntaxError: '(' was never closed"
    assert not [name for name in linecache.cache if name.startswith("<cell")]


async def test_errors_can_be_worded_by_the_author_and_hold_no_secret():
    class Terse:
        def format(self, error, code):
            return f"{code} failed: {error}"

    assert await outputs("1 / 0", formatter=Terse()) == ["1 / 0 failed: division by zero"]
    (error,) = await outputs("import os\nraise ValueError(os.environ['OPENAI_API_KEY'])")
    assert error.endswith("ValueError: [redacted]")


async def test_output_holds_no_memory_address_or_folder():
    shown = await outputs("print(object(), map(len, []), lambda: 1)\nobject()", "import json\njson.loads('')")
    assert not re.search("0x|/", "".join(shown))


async def test_concurrent_agents_keep_their_own_output(capsys):
    code = "for _ in range(3):\n    print(input, end='')\n    await asyncio.sleep(0)"

    async def host():
        for _ in range(3):
            print("host", end="")
            await asyncio.sleep(0)

    before = sys.stdout
    assert await asyncio.gather(outputs(code, argument="a"), outputs(code, argument="b"), host()) == [
        ["aaa"],
        ["bbb"],
        None,
    ]
    assert capsys.readouterr().out == "host" * 3
    assert sys.stdout is before


@given(st.lists(st.text("abc\n", max_size=30)), st.integers(1, 40), st.none() | st.integers(0, 50))
def test_capture_keeps_the_head_and_tail_however_it_is_written(pieces, limit, tail):
    clipped, whole = Clipped(limit, tail), "".join(pieces)
    for piece in pieces:
        clipped.write(piece)
    kept = limit // 2 if tail is None else min(tail, limit)
    cut = f"{whole[: limit - kept]}\n...[{len(whole) - limit} characters cut]...\n{whole[len(whole) - kept :]}"
    assert clipped.finish() == (whole if len(whole) <= limit else cut)


async def test_cut_output_can_be_kept_in_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    truncation = TruncationConfig(capture=CaptureConfig(max_stdout=10, file_backed=True))
    (shown,) = await outputs("print('x' * 99)", truncation=truncation)
    (file,) = tmp_path.iterdir()
    assert str(file) in shown
    assert file.read_text() == "x" * 99 + "\n"


@pytest.mark.parametrize(
    "code",
    [
        *(f"{name}('1')" for name in ("eval", "exec", "compile", "__import__", "breakpoint", "vars", "exit", "quit")),
        "globals()",
        "f = locals",
        "import builtins\nbuiltins.eval('1')",
        "from math import *",
        "().__class__",
        "getattr((), '__class__')",
        "import sys as s\ns.exit()",
        "from os import _exit as go\ngo(0)",
        "raise SystemExit(1)",
        "while True:\n    for x in []:\n        break",
        "await self.work()",
        "self.fetch()",
        "x = self.fetch()",
        "print(self.fetch())\nawait self.fetch()",
        "self.f = lambda: 1",
        "time.sleep(1)",
        "sleep(1)",
        "import os\nos.system('true')",
        "asyncio.run(self.fetch())",
        "asyncio.get_event_loop().run_until_complete(self.fetch())",
        "subprocess.run(['true'])",
        "import socket",
        "from urllib import request",
        "import urllib\nurllib.request.urlopen",
        "import http.client",
    ],
)
async def test_a_cell_is_refused_before_any_of_it_runs(code):
    (shown,) = await outputs(f"print('ran')\n{code}")
    assert shown.startswith("The cell was not run.\nLine ")


@pytest.mark.parametrize(
    "code",
    [
        "print(input)",
        "re.compile('a')",
        "vars = [1]\nvars[0]",
        "type(self).__name__",
        "import urllib.parse",
        "while True:\n    break",
        "calls = [self.fetch() for _ in range(2)]\nawait asyncio.gather(*calls)",
        "class A:\n    def work(self): return 1\n    def go(self): return self.work()\nA().go()",
        "import dataclasses\n@dataclasses.dataclass\nclass P:\n    x: 'int'\nP(1)",
        "if __name__ == '__main__':\n    print(self.secret(), _RATE)",
        "signal = [1]\nsignal.append(2)",
    ],
)
async def test_ordinary_code_is_not_refused(code):
    agent = coder(code)
    await agent.work()
    assert not agent.events.query(execution_status="error")


async def test_hidden_module_names_are_out_of_reach():
    assert "NameError" in (await outputs("PASSPHRASE"))[0]


async def test_a_subclasses_cells_see_the_parent_modules_globals(tmp_path, monkeypatch, model):
    monkeypatch.syspath_prepend(tmp_path)
    parent = "from nooa import Agent\nTAX = 2\nFEE = 1\nclass Base(Agent):\n    async def go(self) -> int: ...\n"
    Path("shop_base.py").write_text(parent)
    Path("shop.py").write_text(
        "from shop_base import Base\nFEE = 10\nclass Shop(Base):\n    async def own(self) -> int: ...\n"
    )
    agent = importlib.import_module("shop").Shop(llm=model(lambda request: cell("return_result(TAX + FEE)")))
    assert [await agent.go(), await agent.own()] == [12, 12]


@pytest.mark.parametrize(
    "code",
    [
        "sys.exit(1)",
        "self.leave_now()",
        "await asyncio.gather(self.leave())",
        "async def go():\n    getattr(sys, 'exit')()\nawait asyncio.gather(go())",
        "task = asyncio.create_task(asyncio.sleep(9))\ntask.cancel()\nawait task",
    ],
)
async def test_an_exit_in_a_cell_does_not_cancel_sibling_tasks(code):
    sibling = asyncio.create_task(asyncio.sleep(0.01, "alive"))
    agent = coder(code)
    await agent.work()
    assert len(agent.events.query(execution_status="error")) == 1
    assert await sibling == "alive"


SPIN = "n = 0\nwhile n >= 0:\n    try:\n        n = sum(range(999))\n    except:\n        pass"


@pytest.mark.parametrize(
    "code",
    [
        SPIN,
        "await asyncio.sleep(60)",
        "self.nap()",
        "re.match('(a+)+$', 'a' * 60 + 'b')",
        "async def spin():\n    while 1 > 0: pass\nawait asyncio.gather(spin())",
    ],
)
async def test_a_runaway_cell_is_stopped_and_the_session_goes_on(code):
    sibling = asyncio.create_task(outputs("await asyncio.sleep(0.01)\n'alive'"))
    stopped, after = await outputs(f"kept = 1\n{code}", "kept", cell_timeout=0.05)
    assert "stopped after 0.05 seconds" in stopped
    assert after == "Out[2]: 1"
    assert await sibling == ["Out[1]: 'alive'"]


async def test_a_runaway_cell_is_stopped_off_the_main_thread():
    (stopped,) = await asyncio.to_thread(asyncio.run, outputs(SPIN, cell_timeout=0.05))
    assert "stopped after" in stopped


async def test_by_default_computing_is_limited_but_waiting_is_not(monkeypatch):
    monkeypatch.setattr(watchdog, "RUNAWAY_SECONDS", 0.15)
    waited, stopped = await outputs("await asyncio.sleep(0.3)", SPIN)
    assert waited == "(no output)"
    assert "stopped after" in stopped


async def test_cells_define_model_driven_functions_and_start_subagents(model):
    code = '''
@strategy(PredictStrategy())
async def size(word: str) -> int:
    """Size of {word}."""
    ...
async def bare(n: int) -> int:
    """Bare."""
    ...
class Helper(Agent):
    async def help(self) -> int:
        """Help."""
        ...
sizes = await asyncio.gather(size("a"), size("b"))
return_result([*sizes, await bare(5), await Helper().help()])
'''

    class Boss(Agent):
        async def delegate(self) -> list[int]:
            """Delegate."""
            ...

    def script(request):
        replies = {
            "Size of a": value(1),
            "Size of b": value(2),
            "Bare.": cell("return n + sizes[0]"),
            "Help.": result(9),
        }
        return next((reply for task, reply in replies.items() if task in request["messages"][1]["content"]), cell(code))

    llm = model(script)
    assert await Boss(llm=llm).delegate() == [1, 2, 6, 9]
    assert not any("Delegate." in prompt_of(request) for request in llm.requests[1:])


async def test_a_nested_calls_output_stays_out_of_its_callers(model):
    class A(Agent):
        async def outer(self) -> int: ...

        async def inner(self) -> int: ...

    llm = model(cell("print('before')\nawait self.inner()\nprint('after')"), cell("print('in')\nreturn 1"), result(0))
    await A(llm=llm).outer()
    assert last_output(llm.requests[-1]) == "before\nafter"
