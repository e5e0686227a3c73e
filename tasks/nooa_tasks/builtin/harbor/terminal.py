"""The shell that an agent gets for a Harbor task, and the verdict on what it left behind."""

import json
import shlex
from typing import Any, Self

from nooa_tasks.builtin.harbor.container import Container
from nooa_tasks.builtin.harbor.folders import TaskFolder
from nooa_tasks.builtin.harbor.places import Place, Sandbox, Unverifiable
from nooa_tasks.inputs import action
from nooa_tasks.services import Services
from nooa_tasks.suite import Score, SuiteError, Task

LONGEST_WAIT = 3600
LONGEST_COMMAND = 100_000  # bytes: Linux takes no single argument above 128 KiB
FEEDBACK_CHARACTERS = 2000


class Terminal:
    """A shell on the task's machine. Files persist between commands, but `cd` and variables do not."""

    def __init__(self, folder: TaskFolder, services: Services) -> None:
        self.place: Place = (Container if folder.needs_container else Sandbox)(folder, services)

    async def __aenter__(self) -> Self:
        await self.place.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.place.close()

    @action
    async def run(self, command: str, timeout: float = 60, stdin: str = "") -> dict[str, Any]:
        """Runs a bash command in the task's folder. Returns a dict of `output`, `returncode` and `timed_out`."""
        if not 0 < timeout <= LONGEST_WAIT:
            raise ValueError(f"The timeout must be above 0 and at most {LONGEST_WAIT} seconds.")
        if "\0" in command or len(command.encode()) > LONGEST_COMMAND:
            raise ValueError(f"A command has no NUL and at most {LONGEST_COMMAND} bytes. Pass data as stdin.")
        return (await self.place.run(command, timeout, stdin))._asdict()

    @action
    async def write_file(self, path: str, content: str) -> None:
        """Creates or replaces a text file, and the folders above it."""
        quoted = shlex.quote(path)
        done = await self.run(f'mkdir -p -- "$(dirname -- {quoted})" && cat > {quoted}', stdin=content)
        if done["returncode"]:
            raise ValueError(done["output"])


async def grade(task: Task, answer: Any) -> Score:
    """The verifier's reward. What the agent claims counts for nothing."""
    place: Place = task.inputs["terminal"].place
    try:
        verified = await place.verify()
    except Unverifiable as error:
        return Score(0.0, f"The machine was left too broken for the verifier to start: {error}")
    said = verified.output[-FEEDBACK_CHARACTERS:]
    if verified.timed_out:
        return Score(0.0, f"The verifier ran out of time.\n{said}")
    if not 0 <= verified.returncode <= 128:  # a reward that lies there now may be the work of the code under test
        return Score(0.0, f"The verifier was killed.\n{said}")
    for name in ("reward.json", "reward.txt"):
        if (written := await place.read_log(name)).returncode == 0:
            reward = parse_reward(written.output)
            return Score(reward, f"The verifier gave {reward:g}.\n{said}")
    return Score(0.0, f"The verifier wrote no reward.\n{said}")


def parse_reward(text: str) -> float:
    """A number, or a JSON object that holds `reward` or a single metric."""
    try:
        rewards = json.loads(text) if text.lstrip().startswith("{") else {"reward": text}
        (reward,) = [rewards["reward"]] if "reward" in rewards else rewards.values()
        return float(reward)
    except (ValueError, TypeError):
        raise SuiteError(f"The verifier wrote {text[:200]!r}: neither a number nor JSON with a `reward`.") from None
