# mypy: disable-error-code="empty-body"
"""Every shape of request that the runtime sends. It is an agent file: `doctor --call` runs it in the sandbox.

The tests send the same shapes to a stand-in for each provider.
"""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from nooa import Agent, CodeActStrategy, Image, PredictStrategy, hidden, strategy
from nooa.config import CodeActConfig, PredictConfig

with hidden:
    import struct
    import zlib
    from functools import partial

    from pydantic import BaseModel
    from pydantic_core import to_json

    from nooa import GenerationError
    from nooa.agentdoc import type_name
    from nooa.unifiedllm import ProviderError, UnifiedLLM, get_llm_client

    # Few tries, so that a shape that fails costs little.
    predict = strategy(PredictStrategy(PredictConfig(max_retries=2)))
    codeact = strategy(CodeActStrategy(CodeActConfig(max_iterations=10)))


class Storekeeper(Agent):
    """You keep the stock of a warehouse."""

    site: str = "Lima"
    counted: int = 0

    def shelf(self, number: int) -> list[dict[str, Any]]:
        """What a shelf holds."""
        return [{"part": f"P-{number}-{bin}", "count": number * bin % 17} for bin in range(12)]

    def close_up(self) -> Image:
        """A closer photo of the goods."""
        return _square(b"\x00\x00\xff")

    @predict
    async def route(self, message: str) -> Literal["stock", "sales"]:
        """Choose a team.

        >>> await self.route("Are nails in?")
        'stock'
        """
        ...

    @predict
    async def describe(self, photo: Image) -> str:
        """Name the photo's colour."""
        ...

    @codeact
    async def count(self, shelves: int) -> int:
        """In one cell for each shelf, add its length to self.counted. Then return that."""
        ...

    @codeact
    async def audit(self) -> bool:
        """Run `await self.count(0)`, then `1 / 0` in another cell. Then return True."""
        ...

    @codeact
    async def inspect(self, photos: list[Image]) -> bool:
        """Run `show(self.close_up())`. Then say whether it differs from the photos."""
        ...


with hidden:

    class Item(BaseModel):
        name: str
        count: int = 1

    class Crate(BaseModel):
        inside: list["Crate"]

    # A return type, and a value of it.
    RESULTS: list[tuple[Any, Any]] = [
        (Literal["full", "empty"], "empty"),
        (str, "Lima"),
        (int | None, None),
        (Item, Item(name="nail", count=2)),
        (list[Item], [Item(name="nail")]),
        (Crate, Crate(inside=[Crate(inside=[])])),
        (dict[str, int], {"nail": 2}),
        (tuple[int, str], (1, "a")),
        (list, [1, "a"]),
        (Any, {"a": 1}),
    ]

    def _square(colour: bytes, side: int = 32) -> Image:
        """A PNG. Some providers refuse one of only a few pixels."""
        header, pixels = struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0), (b"\0" + colour * side) * side
        chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(pixels), b"IEND")
        body = b"".join(struct.pack(f">I{len(each)}sI", len(each) - 4, each, zlib.crc32(each)) for each in chunks)
        return Image.from_bytes(b"\x89PNG\r\n\x1a\n" + body, media_type="image/png")

    def returning(annotation: Any) -> Callable[..., Awaitable[Any]]:
        async def repeat(data: str) -> Any:
            """Give back the value that this JSON stands for, unchanged."""
            ...

        repeat.__annotations__["return"] = annotation
        return predict(repeat)

    async def _result(annotation: Any, wanted: Any, llm: UnifiedLLM) -> None:
        """A provider may take a schema and then distort it, so the value is checked too."""
        if (result := await returning(annotation)(to_json(wanted).decode(), llm=llm)) != wanted:
            raise GenerationError(f"Expected {wanted!r}, got {result!r}.")

    async def _state(llm: UnifiedLLM) -> list[Any]:
        return [await Storekeeper(llm=llm).count(2)]

    async def _methods(llm: UnifiedLLM) -> list[Any]:
        agent = Storekeeper(llm=llm)
        return [await agent.audit(), await agent.route("Price?"), await agent.count(1)]

    async def _images(llm: UnifiedLLM) -> list[Any]:
        agent, photo = Storekeeper(llm=llm), _square(b"\xff\x00\x00")
        return [await agent.describe(photo), await agent.inspect([photo]), await agent.count(0)]

    IMAGES = "images"
    SHAPES: dict[str, Callable[[UnifiedLLM], Awaitable[Any]]] = {
        **{f"-> {type_name(kind)}": partial(_result, kind, value) for kind, value in RESULTS},
        "tool calls with changing state": _state,
        "several methods on one history": _methods,
        IMAGES: _images,
    }

    class Trial(Agent):
        async def run(self, shape: str, model: str) -> str:
            """What went wrong, if anything."""
            try:
                await SHAPES[shape](get_llm_client(model))
            except (GenerationError, ProviderError) as error:
                return str(error)
            return ""
