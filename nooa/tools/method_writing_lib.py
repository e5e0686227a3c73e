"""A skill that teaches a model to split its work into functions."""

from nooa.skill_base import Skill


class MethodWriting(Skill):
    '''How to write functions in a cell: plain ones, and ones that a model runs.

    Use plain Python for whatever is exact, such as parsing, counting and arithmetic.

    Where each item needs judgement, give a function a docstring, a return type and `...` as its body:

        @strategy(PredictStrategy())
        async def is_urgent(ticket: str) -> bool:
            """Say whether the ticket needs an answer today."""
            ...

        flags = await asyncio.gather(*map(is_urgent, tickets))

    Its model sees the docstring and the arguments, and nothing of this conversation.
    With `@strategy(CodeActStrategy())` that model runs cells of its own, which suits a part that takes several steps.
    A function lasts until the task ends. Call it by its name: it cannot be attached to `self`.
    '''
