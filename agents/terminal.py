"""Does a job at a terminal, whichever benchmark it comes from, and finishes only with evidence."""

from typing import Any

from pydantic import BaseModel, Field

from nooa import Agent, CodeActStrategy, Context, strategy
from nooa.config import CodeActConfig
from nooa.tools import TodoManager


class Report(BaseModel):
    summary: str = Field(min_length=1, description="What you changed, and why")
    evidence: str = Field(min_length=1, description="Output that you saw, which shows that the job is done")
    verification_command: str = Field(min_length=1, description="Exits with 0 only if the job is done")


class Engineer(Agent):
    """You are a careful engineer at a terminal. Look before you change anything, and check your work by running it."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.todos = TodoManager()
        self.context["todos"] = Context(expr="self.todos.status()")

    async def solve(self, instruction: str, terminal: Any) -> Report:
        """Does the job, and goes back to it once if its own verification fails."""
        report = await self.work(instruction, terminal)
        check = await terminal.run(report.verification_command)
        if check["returncode"] == 0:
            return report
        return await self.work(f"{instruction}\n\nYour verification command failed:\n{check['output']}", terminal)

    @strategy(CodeActStrategy(config=CodeActConfig(max_iterations=40)))
    async def work(self, instruction: str, terminal: Any) -> Report:
        """Do this job: {instruction}

        The job's files are reachable only through `terminal`. Print what it returns.
        {doc(terminal)}

        Keep the steps of a long job in `self.todos`. Reproduce a fault before you fix it, fix its cause,
        and try the edge cases that the job implies.
        """
        ...
