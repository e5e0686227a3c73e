"""Ready-made tools, each used as an ordinary attribute of an agent."""

from nooa.tools.bash import StreamDone, StreamEvent
from nooa.tools.files import Match
from nooa.tools.shell import ShellResult, ShellTools
from nooa.tools.todo import Todo, TodoComment, TodoManager

__all__ = ["Match", "ShellResult", "ShellTools", "StreamDone", "StreamEvent", "Todo", "TodoComment", "TodoManager"]
