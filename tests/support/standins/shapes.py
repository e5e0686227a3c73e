"""What a scripted model does in each shape of request, and the ways to send them to a stand-in."""

import json
from contextlib import contextmanager

from pydantic_core import to_jsonable_python

from nooa import Context
from nooa.common.chat import CHAT_FIELDS
from nooa.results.answers import is_wrapped
from nooa.results.result_type import ResultType
from nooa.unifiedllm import ProviderError, transport
from nooa_opt.api.shapes import RESULTS, SHAPES, Storekeeper
from nooa_opt.broker.core import Broker, CallRefused
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.broker.models import choose_models
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal
from tests.support.standins.base import Answer, Code


def counting(turns):
    """The moves of a call whose state changes on every turn."""
    cells = (f"parts = self.shelf({n})\nself.counted += len(parts)\nprint(parts)" for n in range(turns - 1))
    return [*map(Code, cells), Code("return_result(self.counted)")]


async def count_for_ten_turns(server, handbook="", site=Storekeeper.site):
    server.will(*counting(10))
    agent = Storekeeper(llm=server.client(), context={"handbook": Context(handbook, prefix=True)})
    agent.site = site
    assert await agent.count(9) == 108


def every_move():
    """In the order of SHAPES."""
    for annotation, value in RESULTS:
        yield Answer(to_jsonable_python({"value": value} if is_wrapped(ResultType(annotation, "repeat")) else value))
    yield from counting(3)
    yield from [Code("await self.count(0)"), *counting(1), Code("1 / 0"), Code("return_result(True)")]
    yield from [Answer({"value": "sales"}), *counting(2)]
    yield from [Answer({"value": "red"}), Code("show(self.close_up())"), Code("return_result(True)"), *counting(1)]


async def run_every_shape(server):
    server.will(*every_move())
    results = [await shape(server.client(temperature=0.5)) for shape in SHAPES.values()]
    assert results[len(RESULTS) :] == [[24], [True, "sales", 12], ["red", True, 0]]
    assert not server.moves


def broker_for(server, price="1,4"):
    """With no price, the model has its listed one."""
    prices = (f"{server.model}={price}",) if price else ()
    settings = Settings(agent="agent.py", model=(server.model,), api_base=server.url, price=prices)
    return Broker(choose_models(settings, []), Journal(":memory:"), settings)


@contextmanager
def brokered(server, broker=None, task="task"):
    """Sends every client's requests through a broker, as JSON, the way that a worker does."""
    broker, ledger = broker or broker_for(server), CallLedger("agent", task, task=task)

    class Brokered(transport.Transport):
        async def send(self, request):
            fields = {name: request[name] for name in request if name in CHAT_FIELDS}
            try:
                return json.loads(json.dumps(await broker.complete(json.loads(json.dumps(fields)), ledger)))
            except CallRefused as error:
                raise ProviderError(str(error), error.kind) from None

    direct = transport.current()
    transport.use(Brokered())
    try:
        yield ledger
    finally:
        transport.use(direct)
