"""The model writes Python cells over the call's live arguments, until it returns a result that is accepted."""

from typing import Any

from nooa.agentdoc.members import visible_members
from nooa.call import Call
from nooa.cells import ErrorFormatter, Session
from nooa.config import CodeActConfig
from nooa.errors import GenerationError, ValidationError
from nooa.events import Error
from nooa.prompting.layout import Layout
from nooa.results.answers import unwrapped
from nooa.results.replies import UNREADABLE, Action, GiveResult, Mistake, RunCode, Say, actions_in, tool_use
from nooa.strategies.base import Strategy
from nooa.strategies.briefing import brief, tools_for
from nooa.unifiedllm import ProviderError


class CodeActStrategy(Strategy):
    """`error_formatter.format(error, code)` words a cell's error, in place of the traceback."""

    config: CodeActConfig = CodeActConfig.model_construct()

    def __init__(self, config: CodeActConfig | None = None, *, error_formatter: ErrorFormatter | None = None) -> None:
        super().__init__(config)
        self.error_formatter = error_formatter

    async def run(self, call: Call) -> Any:
        with Session(call, self.config, self.error_formatter) as session:
            return await _Loop(call, self.config, session).run()


class _Loop:
    """One call: ask the model, do what it says, and go on until a result is accepted."""

    def __init__(self, call: Call, config: CodeActConfig, session: Session) -> None:
        self.call, self.config, self.session = call, config, session
        self.allowance = _Allowance(config, call.method_name)
        self.has_acted = False

    async def run(self) -> Any:
        layout = await brief(self.call, self.config, self.session.module_names)
        if self.call.method.prelude:
            await self.attempt(RunCode(self.call.method.prelude, is_prelude=True))
        while not self.call.has_result:
            self.allowance.spend_turn()
            for action in await self.ask(layout):
                if not await self.attempt(action) or self.call.has_result:
                    break
        return self.call.accepted

    async def ask(self, layout: Layout) -> list[Action]:
        tools = tools_for(self.call.method.result_type) if self.call.llm.calls_tools else None
        try:
            response = await self.call.ask(layout, tools=tools)
        except ProviderError as error:
            if error.kind == "bad_generation":
                return [Mistake(f"{UNREADABLE} Call execute_python or return_result, with JSON arguments.")]
            self.allowance.spend_retry(error, hopeless=not error.retryable)
            return []
        methods = frozenset(visible_members(self.call.agent) if self.config.translate_tool_calls else ())
        return actions_in(response, fenced=not tools, methods=methods)

    async def attempt(self, action: Action) -> bool:
        """False if the action failed. What is not accepted goes back to the model, with the reason."""
        self.allowance.spend_action(action)
        use = tool_use(action)
        if action.tool_call:
            self.call.record(use)
        try:
            match action:
                case RunCode():
                    return await self.run_cell(action, use.tool_call_id)
                case GiveResult(value):
                    self.accept(value)
                    use.result = "Accepted."
                case Say(text):
                    self.hear(text)
                case Mistake(problem):
                    raise ValidationError(problem)
        except ValidationError as error:
            self.call.record(Error(str(error), tool_call_id=use.tool_call_id))
            self.allowance.spend_retry(error)
            return False
        return True

    async def run_cell(self, cell: RunCode, tool_call_id: str | None) -> bool:
        output, returned = await self.session.run(cell.code)
        output.tool_call_id, output.is_prelude = tool_call_id, cell.is_prelude
        self.call.record(output)
        self.has_acted |= not (cell.is_prelude or output.error)
        if output.explicit_return:
            self.accept(returned)
        return not output.error

    def hear(self, text: str) -> None:
        """A reply with no code is tried as the result."""
        returns = self.call.method.result_type
        how = "with execute_python" if self.call.llm.calls_tools else "in a ```python block"
        advice = f"Run code {how}, and finish with return_result."
        if self.config.text_only_stop_behavior == "synthetic_comment":
            self.call.record(Error(f"Text alone does not finish the task. {advice}"))
        elif not text:
            raise ValidationError(f"The reply was empty. {advice}")
        elif returns.is_none and not self.has_acted:
            raise ValidationError(f"Nothing has been done yet. {advice}")
        else:
            try:
                self.accept(None if returns.is_none else unwrapped(text, returns) if returns.has_schema else text)
            except ValidationError as error:
                raise ValidationError(f"Your text was tried as the result. {error}\n{advice}") from error

    def accept(self, value: Any) -> None:
        self.call.accept(value, self.session.variables())


class _Allowance:
    """What a call may spend. It raises GenerationError when any of it runs out."""

    def __init__(self, config: CodeActConfig, method_name: str) -> None:
        self.config, self.method_name = config, method_name
        self.turns = self.tool_calls = self.texts_in_a_row = self.retries = 0

    def spend_turn(self) -> None:
        if self.turns == self.config.max_iterations:
            raise self.give_up(f"no result after {self.turns} turns (max_iterations)")
        if 0 < self.config.max_consecutive_text_only <= self.texts_in_a_row:
            raise self.give_up(f"{self.texts_in_a_row} replies in a row had no code (max_consecutive_text_only)")
        self.turns += 1

    def spend_action(self, action: Action) -> None:
        if action.tool_call and self.tool_calls == self.config.max_tool_calls:
            raise self.give_up(f"no result after {self.tool_calls} tool calls (max_tool_calls)")
        self.tool_calls += bool(action.tool_call)
        self.texts_in_a_row = self.texts_in_a_row + 1 if isinstance(action, Say) else 0

    def spend_retry(self, cause: Exception, hopeless: bool = False) -> None:
        self.retries += 1
        if hopeless:
            raise self.give_up(str(cause)) from cause
        if self.retries >= self.config.max_retries:
            raise self.give_up(f"{self.retries} attempts failed (max_retries). The last: {cause}") from cause

    def give_up(self, reason: str) -> GenerationError:
        return GenerationError(f"{self.method_name}: {reason}")
