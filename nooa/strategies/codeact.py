"""The model writes Python cells over the call's live arguments, until it returns a result that is accepted."""

from typing import Any

from nooa.agentdoc.members import visible_members
from nooa.call import NOTHING, Call
from nooa.cells import ErrorFormatter, Session
from nooa.config import CodeActConfig
from nooa.errors import GenerationError, ValidationError
from nooa.events import Error, ToolCallEvent
from nooa.prompt import Layout
from nooa.replies import Action, GiveResult, Mistake, RunCode, Say, actions_in, arguments_of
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
    """One call's progress, and what it has left to spend."""

    def __init__(self, call: Call, config: CodeActConfig, session: Session) -> None:
        self.call, self.config, self.session = call, config, session
        self.turns = self.mistakes = self.tool_calls = self.texts_in_a_row = 0

    @property
    def finished(self) -> bool:
        return self.call.accepted is not NOTHING

    async def run(self) -> Any:
        layout = await brief(self.call, self.session.module_names, previews=self.config.prefill is not None)
        if self.call.method.prelude:
            await self.perform(RunCode(self.call.method.prelude), is_prelude=True)
        while not self.finished:
            self.start_turn()
            for action in await self.ask(layout):
                if not await self.perform(action) or self.finished:
                    break
        return self.call.accepted

    async def ask(self, layout: Layout) -> list[Action]:
        fenced = not self.call.llm.calls_tools
        try:
            response = await self.call.ask(layout, tools=None if fenced else tools_for(self.call.method.result_type))
        except ProviderError as error:
            if not error.retryable:
                raise self.give_up(str(error)) from error
            self.spend_retry(error)
            return []
        methods = frozenset(visible_members(self.call.agent) if self.config.translate_tool_calls else ())
        return actions_in(response, fenced, methods)

    async def perform(self, action: Action, is_prelude: bool = False) -> bool:
        """Do one thing that the model asked for, and record how it went. False if it failed."""
        self.count(action)
        answering = action.tool_call.id if action.tool_call else None
        if action.tool_call:
            self.call.record(
                used := ToolCallEvent(action.tool_call.name, arguments_of(action.tool_call), tool_call_id=answering)
            )
        try:
            match action:
                case RunCode(code):
                    output, returned = await self.session.run(code)
                    output.tool_call_id, output.is_prelude = answering, is_prelude
                    self.call.record(output)
                    if output.explicit_return:
                        self.call.accept(returned, self.session.variables())
                    return not output.error
                case GiveResult(value):
                    self.call.accept(value, self.session.variables())
                    used.result = "Accepted."
                case Say(text):
                    self.hear(text)
                case Mistake(problem):
                    raise ValidationError(problem)
        except ValidationError as error:
            self.call.record(Error(str(error), tool_call_id=answering))
            self.spend_retry(error)
            return False
        return True

    def hear(self, text: str) -> None:
        """A reply with no code is tried as the result."""
        how = "with execute_python" if self.call.llm.calls_tools else "in a ```python block"
        advice = f"Run code {how}, and finish with return_result."
        if self.config.text_only_stop_behavior == "synthetic_comment":
            self.call.record(Error(f"Text alone does not finish the task. {advice}"))
        elif not text:
            raise ValidationError(f"The reply was empty. {advice}")
        else:
            try:
                self.call.accept(None if self.call.method.result_type.is_none else text, self.session.variables())
            except ValidationError as error:
                raise ValidationError(f"Your text was tried as the result. {error}\n{advice}") from error

    def start_turn(self) -> None:
        if self.turns == self.config.max_iterations:
            raise self.give_up(f"no result after {self.turns} turns (max_iterations)")
        if 0 < self.config.max_consecutive_text_only <= self.texts_in_a_row:
            raise self.give_up(f"{self.texts_in_a_row} replies in a row had no code (max_consecutive_text_only)")
        self.turns += 1

    def count(self, action: Action) -> None:
        self.texts_in_a_row = self.texts_in_a_row + 1 if isinstance(action, Say) else 0
        self.tool_calls += action.tool_call is not None
        if self.tool_calls > (self.config.max_tool_calls or self.tool_calls):
            raise self.give_up(f"no result after {self.config.max_tool_calls} tool calls (max_tool_calls)")

    def spend_retry(self, cause: Exception) -> None:
        self.mistakes += 1
        if self.mistakes >= self.config.max_retries:
            raise self.give_up(f"{self.mistakes} attempts failed (max_retries). The last: {cause}") from cause

    def give_up(self, reason: str) -> GenerationError:
        return GenerationError(f"{self.call.method_name}: {reason}")
