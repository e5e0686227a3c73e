"""The reflector as a NOOA agent. It is never imported here: it runs in a confined worker, as candidates do."""

# mypy: disable-error-code="empty-body"

from typing import Annotated, Any

from nooa import Agent, CodeActStrategy, Context, Image, hidden, strategy

SESSION = """\
A plain reply in that form ends the work, as return_result does. Before it, you may investigate in a live Python \
session, with execute_python: variables persist, `await` works, and you see what you print. You have {} turns at most, \
the reply included. Each costs as much as this whole request again, which is money that later edits will lack. So \
answer at once, unless one look would change your edit."""


class Reflector(Agent):
    """{self._guide}"""

    _guide: str
    _run: Any

    @hidden
    async def reflect(self, run: Any, guide: str, request: str, images: list[str], turns: int) -> str:
        self._run, self._guide = run, guide
        self.context["strategy_prompt"] = Context(SESSION.format(turns), prefix=True)
        self.context["execution_context"] = None
        return await (
            self._answer_seeing(request, list(map(Image.from_url, images))) if images else self._answer(request)
        )

    @strategy(CodeActStrategy())
    async def _answer(self, request: Annotated[str, hidden]) -> str:
        """{request}"""
        ...

    @strategy(CodeActStrategy())
    async def _answer_seeing(self, request: Annotated[str, hidden], pictures: list[Image]) -> str:
        """{request}

        The pictures are those of the tasks above, in order.
        """
        ...

    async def results(self) -> Any:
        """A DataFrame of the open rollouts: candidate, task, score, crashed, tokens, calls, feedback."""
        return _frame(await self._run.ask("results"))

    async def tasks(self, ids: list[str] | None = None) -> Any:
        """A DataFrame of labelled tasks, by default all that are open: task, a column for each input, expected."""
        return _frame(await self._run.ask("tasks", ids))

    async def trace(self, task: str, candidate: str | None = None) -> str:
        """One rollout, by default of the source shown."""
        return str(await self._run.ask("trace", task, candidate))

    async def pictures(self, task: str, candidate: str | None = None) -> list[Image]:
        """See one with show(picture)."""
        return list(map(Image.from_url, await self._run.ask("images", task, candidate)))

    async def source(self, candidate: str | None = None) -> str:
        return str(await self._run.ask("source", candidate))

    async def files(self, candidate: str | None = None) -> dict[str, str]:
        """The text of each of the agent's files, by path."""
        return dict(await self._run.ask("files", candidate))

    async def manual(self) -> str:
        """More on the runtime."""
        return str(await self._run.ask("manual"))

    async def try_edit(self, edit: str, tasks: list[str] | None = None) -> str:
        """Run changed definitions on up to 8 tasks, by default the failures shown. If it works, keep it without
        typing it again: return_result(title + "\\n" + diagnosis + "\\n```python\\n" + edit + "\\n```"). For several
        files, give the fenced blocks."""
        return str(await self._run.ask("try_edit", edit, tasks))


def _frame(rows: list[dict[str, Any]]) -> Any:
    import pandas

    pandas.set_option("display.width", 200, "display.max_columns", None, "display.max_colwidth", 120)
    return pandas.DataFrame(rows)
