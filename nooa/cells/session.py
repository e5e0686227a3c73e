"""The Python session of one call."""

import ast
import asyncio
import functools
import hashlib
import inspect
import linecache
from collections import Counter
from typing import Any, NoReturn, Protocol, Self

from nooa import tracing
from nooa.agentdoc import visible_fields
from nooa.agentdoc.preview import preview
from nooa.call import Call
from nooa.cells import watchdog
from nooa.cells.capture import capturing
from nooa.cells.compiler import LAST_VALUE, Stop, compile_cell, is_from_cell
from nooa.cells.namespace import module_names, result_classes, standard_names
from nooa.cells.refusals import refuse
from nooa.cells.tracebacks import format_error
from nooa.common.clipping import Clipped
from nooa.common.redact import redact
from nooa.common.text import without_addresses
from nooa.config import CodeActConfig
from nooa.errors import GenerationAborted, RestrictedCodeError
from nooa.events import PythonOutput
from nooa.frames import running_frames
from nooa.media import Media
from nooa.state.hooks import ExecutePythonContext, Proceed

MOST_ATTACHMENTS = 5
_sources_in_use: Counter[str] = Counter()


class ErrorFormatter(Protocol):
    def format(self, error: BaseException, code: str, /) -> str: ...


class _Returned(Stop):
    """Carries the argument of `return_result`."""


class _Outputs(dict[int, Any]):
    """The cells' last values by number. `Out[-1]` is the latest."""

    def __missing__(self, number: int) -> Any:
        if number >= 0:
            raise KeyError(f"Cell {number} left no value.")
        return list(self.values())[number]


def return_result(*value: Any, **fields: Any) -> NoReturn:
    """Finish the task with a value, or with the result's fields as keywords."""
    if len(value) > 1 or (value and fields):
        raise TypeError("return_result takes one value, or the result's fields as keywords.")
    if fields.keys() == {"result"}:
        raise _Returned(fields["result"])
    raise _Returned(value[0] if value else fields or None)


class Session:
    """Variables last from cell to cell. Arguments are in it by reference."""

    def __init__(self, call: Call, config: CodeActConfig, formatter: ErrorFormatter | None = None) -> None:
        self._call, self._config, self._formatter = call, config, formatter
        self._cells: dict[str, int] = {}
        self._count = 0
        self._outputs = _Outputs()
        self._shown: list[Media] = []
        self._returned: Any = None
        self._last_failure = ("", "")
        self.module_names = module_names(call)
        helpers = {"show": self._show, "variables": self._describe_variables, "Out": self._outputs}
        if is_from_cell(call.method.function):  # whose helpers are not this session's
            inherited = standard_names() | helpers | {"return_result": None, "self": None}
            self.module_names = {name: value for name, value in self.module_names.items() if name not in inherited}
        self._given = standard_names() | helpers | result_classes(call) | self.module_names
        self._given |= {"return_result": return_result, "__return__": return_result}
        self._given |= {} if call.agent is None else {"self": call.agent}
        self._namespace = self._given | call.kwargs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for filename in self._cells:
            _sources_in_use[filename] -= 1
            if not _sources_in_use[filename]:
                del _sources_in_use[filename]
                linecache.cache.pop(filename, None)

    def variables(self) -> dict[str, Any]:
        """The arguments, and what cells have defined."""
        return {
            name: value
            for name, value in self._namespace.items()
            if not name.startswith("__") and (name not in self._given or self._given[name] is not value)
        }

    async def run(self, code: str) -> tuple[PythonOutput, Any]:
        """A cell's output, and what it gave to `return_result` if the output has `explicit_return`."""
        self._count += 1
        cell = ExecutePythonContext(self._call.agent, code)
        with tracing.span("cell", f"In[{self._count}]", code=code) as span:
            try:
                result = (await self._gated()(cell)).result
            except RestrictedCodeError as refusal:
                result = str(refusal)
            if not isinstance(result, PythonOutput):
                result = PythonOutput(code, error=str(result or "The cell was not run."), execution_count=self._count)
            span.update(output=result.text, status=result.execution_status)
        failure = code, result.error.rpartition("\n")[2]
        if result.error and failure == self._last_failure:
            result.error += "\nThis same cell has just failed in the same way. Write different code."
        self._last_failure = failure
        return result, self._returned

    def _gated(self) -> Proceed[ExecutePythonContext]:
        """Inside this agent's interceptors and those of the models' calls above it: delegating avoids no gate."""
        callers = [frame.agent.runtime for frame in running_frames() if frame.model_driven and frame.agent is not None]
        step: Proceed[ExecutePythonContext] = self._execute
        for runtime in dict.fromkeys([self._call.runtime, *callers]):
            step = functools.partial(runtime.event_manager.run, "execute_python", step=step)
        return step

    async def _execute(self, cell: ExecutePythonContext) -> ExecutePythonContext:
        truncation, limits = self._call.truncation, self._call.truncation.capture
        output = cell.result = PythonOutput(cell.code, execution_count=self._count)
        stdout = Clipped(limits.max_stdout, limits.tail, limits.file_backed)
        stderr = Clipped(limits.max_stderr, limits.tail, limits.file_backed)
        try:
            with capturing(stdout=stdout, stderr=stderr):
                value = await self._evaluate(cell.code)
            if value is not None:
                self._outputs[self._count] = value
                is_lines = isinstance(value, str) and "\n" in value
                text = value if is_lines else preview(value, **truncation.event_format.limits)
                output.value = self._clip(text, limits.max_stdout)
        except _Returned as returned:
            output.explicit_return, self._returned = True, returned.args[0]
            output.value = self._clip(preview(self._returned, **truncation.prefill_format.limits), limits.max_stdout)
        except BaseException as error:
            if _ends_the_call(error):
                raise
            output.error = self._clip(redact(self._explain(error, cell.code)), limits.max_error)
        finally:
            output.stdout, output.stderr = _sendable(stdout), _sendable(stderr)
            output.media, self._shown = tuple(self._shown), []
        return cell

    async def _evaluate(self, code: str) -> Any:
        filename = self._register(code)
        tree = ast.parse(code, filename)
        refuse(tree, self._namespace, self._config.restrictions, self._call.method_name)
        compiled = compile_cell(tree, filename)
        async with watchdog.time_limit(self._namespace, self._config.cell_timeout):
            pending = eval(compiled, self._namespace)
            if compiled.co_flags & inspect.CO_COROUTINE:
                await pending
        return self._namespace.pop(LAST_VALUE, None)

    def _register(self, code: str) -> str:
        """Let tracebacks and `...` functions read the source, under a name that is the same in every run."""
        filename = f"<cell {hashlib.sha256(code.encode(errors='replace')).hexdigest()[:12]}>"
        _sources_in_use[filename] += filename not in self._cells
        self._cells[filename] = self._count
        linecache.cache[filename] = len(code), None, [f"{line}\n" for line in code.split("\n")], filename
        return filename

    def _explain(self, error: BaseException, code: str) -> str:
        if isinstance(error, RestrictedCodeError):
            return str(error)
        if isinstance(error, watchdog.CellTimeout):
            seconds = self._config.cell_timeout or watchdog.RUNAWAY_SECONDS
            stopped = TimeoutError(f"The cell was stopped after {seconds:g} seconds. Its variables are kept.")
            error = stopped.with_traceback(error.__traceback__)
        return self._formatter.format(error, code) if self._formatter else format_error(error, self._cells)

    def _clip(self, text: str, limit: int) -> str:
        clipped = Clipped(limit, self._call.truncation.capture.tail)
        clipped.write(text)
        return _sendable(clipped)

    def _show(self, media: Media) -> None:
        """Attach an image, a sound, a video or a file to this cell's output."""
        if not isinstance(media, Media):
            raise TypeError(
                f"show takes an Image, Audio, Video or File, not {type(media).__name__}. Use print for text."
            )
        if len(self._shown) < MOST_ATTACHMENTS:
            self._shown.append(media)
        else:
            print(f"Not shown: a cell can show only {MOST_ATTACHMENTS}.")

    def _describe_variables(self, owner: object = None) -> str:
        """The session's variables, or an object's fields."""
        values = self.variables() if owner is None else {field.name: field.value for field in visible_fields(owner)}
        shown = self._call.shown(values, max_length=5, max_string=80, max_depth=2)
        return "".join(f"{name} = {text}\n" for name, text in shown.items())


def _ends_the_call(error: BaseException) -> bool:
    if isinstance(error, asyncio.CancelledError):  # the cell may merely have awaited something that was cancelled
        task = asyncio.current_task()
        return bool(task and task.cancelling())
    return isinstance(error, KeyboardInterrupt | GeneratorExit | GenerationAborted)


def _sendable(output: Clipped) -> str:
    return without_addresses(output.finish()).encode(errors="replace").decode()  # a lone surrogate cannot be sent
