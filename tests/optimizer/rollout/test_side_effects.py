"""Marked tools and --allow-host, against a service on loopback."""

import asyncio
import json
import socket
import threading
from contextlib import asynccontextmanager, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from nooa_opt.broker.core import Broker
from nooa_opt.errors import BadInput
from nooa_opt.records import SEED, Candidate
from nooa_opt.rollout.run_setup import open_setup
from nooa_opt.rollout.runner import Runner
from nooa_opt.rollout.sandbox.gateway import serve_gateway
from nooa_opt.rollout.sandbox.grants import read_project
from nooa_opt.rollout.workers import Job
from nooa_opt.store.journal import Journal
from tests.support.command import command
from tests.support.suites import agent, settings_for, write
from tests.support.workers import agent as probe
from tests.support.workers import run, workers_for

TOOLS = '''
import json, time, urllib.request
from dataclasses import dataclass
from decimal import Decimal

URL = "{url}"

@dataclass
class Receipt:
    number: int
    fee: Decimal

class Declined(Exception):
    def __init__(self, *, code):
        super().__init__(f"declined with {{code}}")
        self.code = code

def _send(body):
    return int(urllib.request.urlopen(URL, json.dumps(body).encode()).read())

class Account:
    def __init__(self, owner):
        self.owner, self.calls = owner, 0

    def refund(self, amount, note=""):
        """Pays it back."""
        self.calls += 1
        number = _send([self.owner, amount])
        if note == "hang":
            time.sleep(600)
        if amount > 100:
            raise Declined(code=number)
        return Receipt(number, Decimal("0.10"))

def rate():
    return 1

REGISTRY = {{"refund": Account.refund}}
'''
HEAD = "import tools"
REFUND = "return repr(tools.REGISTRY['refund'](tools.Account(text), 10 * tools.rate()))"


class Service(ThreadingHTTPServer):
    """Answers each request with its number."""

    def __init__(self):
        self.bodies = bodies = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b"%d" % len(bodies))

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.fixture
def service():
    with Service() as service:
        write("tools.py", TOOLS.format(url=f"http://{service.host}/"))
        write("a.csv", "text,expected\nann,x\nbob,y\n")
        agent("(self, text: str) -> str", REFUND, HEAD)
        yield service


def source(body):
    return f"import nooa, tools\nclass A(nooa.Agent):\n    async def run(self, text):\n        {body}\n"


@asynccontextmanager
async def attempts(**options):
    """The journal is on disk, so a second use is a resumed run."""
    async with open_setup(settings := settings_for("a.csv", edit=("tools.py",), **options)) as setup:
        with closing(Journal("journal")) as journal:
            runner = Runner(setup.suite, setup.entry, setup.workers, Broker(setup.models, journal, settings))

            async def attempt(body=None, task=0, whole=None, **files):
                files = {f"{name}.py": text for name, text in files.items()}
                name = "c1" if body or whole or files else SEED
                candidate = Candidate(name, source(body) if body else whole or setup.source, files=files)
                return await runner.run(candidate, setup.suite.tasks[task])

            yield attempt, setup


async def test_an_identical_call_is_made_once_at_the_same_moment_and_after_a_resume(service):
    options = {"record_tool": ("refund",), "allow_host": (service.host,)}
    declined = "try: tools.Account(text).refund(500)\n        except tools.Declined as e: return [e.code, str(e)]"
    async with attempts(**options) as (attempt, setup):
        traces = [trace for _, trace in await asyncio.gather(*(attempt() for _ in range(4)))]
        assert {trace.answer for trace in traces} == {"Receipt(number=1, fee=Decimal('0.10'))"}
        assert sorted(trace.tool_calls[0].how for trace in traces) == ["made", *["replayed"] * 3]
        assert [trace.tools_used for trace in traces] == [{"rate": 1, "Account.refund": 1}] * 4
        assert "number=2" in (await attempt(task=1))[1].answer
        assert (await attempt(declined))[1].answer == [3, "declined with 3"]
        assert "many times, and so repeats its tools' calls, except those of" in setup.warnings(searching=True)[0]
    async with attempts(**options) as (attempt, _):
        assert (await attempt("return tools.Account(text).refund(note='', amount=10.0).number"))[1].answer == 1
        assert (await attempt(declined))[1].answer == [3, "declined with 3"]
    assert service.bodies == [["ann", 10], ["bob", 10], ["ann", 500]]


DESK = """
import io
from types import SimpleNamespace
from pydantic import SecretStr

class Order:
    def __init__(self, who):
        self.lines, self.posts = [who], 0

    def post(self):
        self.posts += 1
        return self.lines

class Slotted:
    __slots__ = ("who",)

    def __init__(self, who):
        self.who = who

class Desk:
    def __init__(self, held=None):
        self.held, self.log, self.last = held, [], {}

    def pay(self, given=None):
        who = %s
        self.log.append(who)
        self.last["who"] = who
        %s
        return _send(who)
"""


@pytest.mark.parametrize(
    ("held", "given", "who", "afterwards"),
    [
        ("{'who': text}", "None", "self.held['who']", "self.held['paid'] = True"),
        ("SimpleNamespace(who=text)", "None", "self.held.who", ""),
        ("Order(text)", "None", "self.held.post()[0]", ""),
        ("Order(text)", "None", "vars(self.held)['lines'][0]", ""),
        ("text", "None", "self.held", "self.held = None"),
        ("None", "Order(text)", "given.lines[0]", ""),
        ("None", "Slotted(text)", "given.who", ""),
        ("None", "SecretStr(text)", "given.get_secret_value()", ""),
        ("None", "(x for x in [text])", "next(given)", ""),
        ("None", "io.StringIO(text)", "given.read()", ""),
    ],
)
async def test_calls_that_differ_anywhere_are_each_made_once(service, held, given, who, afterwards):
    write("tools.py", Path("tools.py").read_text() + DESK % (who, afterwards))
    body = f"desk = Desk({held}); desk.log += %s; return desk.pay({given})"
    head = "import nooa\nfrom tools import *\nclass A(nooa.Agent):\n    async def run(self, text):\n        "
    async with attempts(record_tool=("Desk",), allow_host=(service.host,)) as (attempt, _):
        done = [await attempt(task=task, whole=head + body % log) for task, log in ((0, []), (1, []), (0, [1]))]
    assert ([trace.answer for _, trace in done], service.bodies) == ([1, 2, 1], ["ann", "bob"])
    assert "SecretStr" not in given or "ann" not in repr(done[0][1].tool_calls)


@pytest.mark.parametrize(
    ("given", "marked"),
    [
        ("Card", {"Card.close", "Account.refund", "Gift.refund"}),
        ("Card.refund", {"Account.refund", "Gift.refund"}),
        ("Account.refund", {"Account.refund", "Gift.refund"}),
        ("refund", {"Account.refund", "Gift.refund"}),
        ("Gift.refund", {"Gift.refund"}),
    ],
)
def test_a_mark_covers_inherited_methods_and_overrides(service, given, marked):
    heirs = "class Card(Account):\n    def close(self): pass\nclass Gift(Card):\n    def refund(self, amount): pass\n"
    write("tools.py", Path("tools.py").read_text() + heirs)
    tools = read_project(settings_for("a.csv", record_tool=(given,)), ()).policy.tools
    assert {key.rpartition(":")[2] for key in tools} == marked


async def test_a_call_that_was_cut_off_is_not_made_again(service):
    hangs = "tools.Account(text).refund(1, 'hang')"
    async with attempts(record_tool=("tools:Account",), allow_host=(service.host,)) as (attempt, _):
        first = asyncio.create_task(attempt(hangs))
        while not service.bodies:
            await asyncio.sleep(0.01)
        second = asyncio.create_task(attempt(hangs))
        first.cancel()
        assert "cut off earlier" in (await second)[0].feedback
    assert len(service.bodies) == 1


async def test_a_call_that_the_sandbox_stopped_is_made_once_its_host_is_allowed(service):
    async with attempts(record_tool=("refund",), allow_host=("127.0.0.1:1",)) as (attempt, _):
        with pytest.raises(BadInput, match=f"add: --allow-host {service.host}"):
            await attempt()
    async with attempts(record_tool=("refund",), allow_host=(service.host,)) as (attempt, _):
        assert "number=1" in (await attempt())[1].answer


async def test_a_stand_in_answers_with_no_network_and_is_neither_shown_nor_editable(service):
    write("fakes.py", "def refund(amount, note):\n    return f'pretended {amount}'\ndef odd(): pass\n")
    async with attempts(stand_in=("refund=fakes:refund",)) as (attempt, setup):
        _, trace = await attempt()
        assert (trace.answer, trace.tool_calls[0].how, service.bodies) == ("'pretended 10'", "stand-in", [])
        assert "fakes.py" not in setup.readable
        assert (
            "has side effects"
            in (await attempt(tools=setup.files["tools.py"].replace("def refund", "def pay")))[0].feedback
        )
    with pytest.raises(BadInput, match=r"must take the arguments of Account\.refund"):
        async with attempts(stand_in=("refund=fakes.py:odd",)):
            pass


async def test_a_librarys_tool_can_be_marked_and_what_is_no_data_stops_the_run(service):
    async with attempts(record_tool=("urllib.request:urlopen",), allow_host=(service.host,)) as (attempt, _):
        with pytest.raises(BadInput, match="returned a HTTPResponse, which cannot be recorded"):
            await attempt()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("Pays it back.", "Pays the customer back.", None),
        ("return 1", "return 2", None),
        ("amount > 100", "amount > 200", "Account.refund has side effects"),
        ('URL = "', 'URL = "x', "URL is used by Account.refund"),
        ("return 1", "return _send([])", "rate has a new call of _send()"),
        ("return 1", "return httpx.post(URL)", "rate has a new call of post()"),
    ],
)
def test_a_rewrite_cannot_change_a_marked_tool_or_go_round_it(service, old, new, said):
    policy, edited, marks = read_project(settings_for("a.csv", edit=("tools.py",), record_tool=("refund",)), ())
    objection = marks.objection({f"{policy.project}/tools.py": edited.files["tools.py"].replace(old, new)})
    assert objection.startswith(said) if said else objection is None


def test_submit_compares_a_marked_tool_with_the_runs_seed_and_not_with_the_edited_file(service, serve):
    models = serve(lambda _: "No edit.").options()
    marked = ["--edit", "tools.py", "--record-tool", "refund", "--allow-host", service.host]
    command("evolve", "agent.py", "--suite", "a.csv", "--holdout", "0", "--operator", "repair", *marked, *models)
    tools, sent = Path("tools.py").read_text(), list(service.bodies)
    for edit, said in {
        tools.replace("amount])", "amount * 2])"): "Account.refund has side effects",
        tools.replace("return 1", "return _send(1)"): "rate has a new call of _send",
        tools + 'API_KEY = "sk-7hQ2xLm48ZpT7vRw31KdYb99"\n': "holds a key or password",
    }.items():
        write("tools.py", edit)
        assert said in command("submit", "tools.py", status=2).err
    assert service.bodies == sent


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"record_tool": ("refunds",)}, "define no such function"),
        ({"stand_in": ("refund",)}, "takes module:function"),
        ({"stand_in": ("refund=tools:nothing",)}, "tools.py defines no function or method nothing"),
        ({"allow_host": ("https://example.com/",)}, "takes HOST or HOST:PORT"),
        ({"allow_host": ("localhost:99999",)}, "takes HOST or HOST:PORT"),
        ({"allow_host": ("localhost",), "allow_net": True}, "Use only one"),
    ],
)
def test_a_bad_mark_or_host_is_refused(service, options, said):
    with pytest.raises(BadInput, match=said):
        read_project(settings_for("a.csv", **options), ())


async def test_a_factory_that_is_not_there_is_named(service):
    with pytest.raises(BadInput, match="--factory tools:build cannot be loaded"):
        async with attempts(factory="tools:build"):
            pass


async def test_a_stand_in_that_is_not_there_is_named(service):
    with pytest.raises(BadInput, match="--stand-in cannot load fakes:refund"):
        async with attempts(stand_in=("refund=fakes:refund",)):
            pass


CLIENTS = (
    "return httpx.post(URL, json=1).json()",
    "return (await httpx.AsyncClient().post(URL, json=1)).json()",
    "return requests.post(URL, json=1, timeout=30).json()",
    "return int(urllib.request.urlopen(URL, b'1').read())",
)


async def test_ordinary_clients_reach_the_allowed_host_and_no_other():
    with Service() as allowed, Service() as other:
        hosts = (f"localhost:{allowed.server_port}",)
        async with workers_for(probe("pass", "import httpx, requests"), allow_host=hosts) as workers:

            async def fetch(client, host):
                return await run(workers, probe(client, f"import httpx, requests, urllib.request\nURL='http://{host}'"))

            for number, client in enumerate(CLIENTS, 1):
                assert (await fetch(client, hosts[0])).answer == number
                refused = await fetch(client, other.host)
                assert refused.denied
                assert f"--allow-host {other.host}" in refused.error
            address = ("127.0.0.1", other.server_port)
            for bare in (  # These go straight to the kernel, as a C library's calls do.
                f"_socket.socket().connect({address})",
                f"_socket.socket().sendto(b'1', socket.MSG_FASTOPEN, {address})",
                f"_socket.socket(type=socket.SOCK_DGRAM).sendto(b'1', {address})",
            ):
                assert "Operation not permitted" in (await run(workers, probe(bare, "import _socket"))).error
        assert not other.bodies


async def test_a_seed_that_swallows_an_async_clients_refusal_is_told_what_it_needs(service):
    body = f"try: await httpx.AsyncClient().post('http://{service.host}')\nexcept httpx.HTTPError: return 'down'"
    async with workers_for(seed := probe(body, "import httpx")) as workers:
        result = await workers.run(Job(seed, "Probe.run", {}, "openai/task", seed=True), {}, lambda: 0.0)
    assert (result.answer, result.needs) == ("down", ["--allow-net"])


async def test_the_gateway_checks_the_host_itself():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with Service() as other, theirs:
        theirs.send(json.dumps(["127.0.0.1", other.server_port, None]).encode())
        theirs.shutdown(socket.SHUT_WR)
        await serve_gateway(ours, [("127.0.0.1", 1)])
        assert socket.recv_fds(theirs, 100, 1)[:2] == (b'[1, "That host is not allowed"]', [])


async def test_a_skill_counts_as_used_when_its_guide_or_a_file_is_read():
    write("skill/SKILL.md", "---\nname: refunds\n---\nBe kind.")
    uses = "skill = nooa.TextSkill(path='skill'); repr(skill); doc(skill); skill.read_file('SKILL.md')"
    async with workers_for(edit=("skill",)) as workers:
        assert (await run(workers, probe(uses, "from nooa.agentdoc import doc"))).tools_used == {"skill refunds": 2}
