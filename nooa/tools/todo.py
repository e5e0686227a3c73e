"""A to-do list with dependencies."""

from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import Any, Literal

from nooa.agentdoc import pformat


@dataclass(frozen=True)
class TodoComment:
    body: str


@dataclass
class Todo:
    id: str
    title: str
    status: str = "open"
    deps: list[str] = field(default_factory=list)
    notes: str = ""
    vars: dict[str, Any] = field(default_factory=dict)
    comments: list[TodoComment] = field(default_factory=list)


class TodoManager:
    """A to-do list. An item is blocked until its `deps` are done. An unknown id gives None."""

    def __init__(self) -> None:
        self._todos: dict[str, Todo] = {}
        self._numbers = count(1)

    def add(self, title: str, deps: list[str] | None = None, notes: str = "", **vars: Any) -> Todo:
        checked = self._checked("", deps or [])
        todo = Todo(f"t{next(self._numbers)}", title, deps=checked, notes=notes, vars=vars)
        self._todos[todo.id] = todo
        return todo

    def get(self, todo_id: str) -> Todo | None:
        return self._todos.get(todo_id)

    def done(self, todo_id: str) -> Todo | None:
        return self.update(todo_id, status="done")

    def reopen(self, todo_id: str) -> Todo | None:
        return self.update(todo_id, status="open")

    def remove(self, todo_id: str) -> bool:
        for todo in self._todos.values():
            todo.deps = [dep for dep in todo.deps if dep != todo_id]
        return self._todos.pop(todo_id, None) is not None

    def update(self, todo_id: str, **changes: Any) -> Todo | None:
        """Change `title`, `status`, `notes` or `deps`."""
        if unknown := changes.keys() - {"title", "status", "notes", "deps"}:
            raise TypeError(f"Cannot update {min(unknown)!r}: only title, status, notes and deps.")
        _check_status(changes.get("status", "open"))
        if todo := self.get(todo_id):
            if "deps" in changes:
                changes["deps"] = self._checked(todo_id, changes["deps"])
            vars(todo).update(changes)
        return todo

    def add_dep(self, todo_id: str, dep_id: str) -> Todo | None:
        todo = self.get(todo_id)
        return todo and self.update(todo_id, deps=[*todo.deps, dep_id])

    def remove_dep(self, todo_id: str, dep_id: str) -> Todo | None:
        todo = self.get(todo_id)
        return todo and self.update(todo_id, deps=[dep for dep in todo.deps if dep != dep_id])

    def set_var(self, todo_id: str, key: str, value: Any) -> Todo | None:
        if todo := self.get(todo_id):
            todo.vars[key] = value
        return todo

    def get_var(self, todo_id: str, key: str) -> Any:
        todo = self.get(todo_id)
        return todo and todo.vars.get(key)

    def comment(self, todo_id: str, body: str) -> TodoComment | None:
        if todo := self.get(todo_id):
            todo.comments.append(TodoComment(body))
        return todo.comments[-1] if todo else None

    def comments(self, todo_id: str) -> list[TodoComment]:
        todo = self.get(todo_id)
        return list(todo.comments) if todo else []

    def list_todos(self, status: Literal["open", "blocked", "done"] | None = None) -> list[Todo]:
        _check_status(status or "open")
        return [todo for todo in self._todos.values() if status in (None, self._state(todo))]

    def status(self) -> str:
        """The whole list as text."""
        return "\n".join(map(self._line, self._todos.values())) or "No todos."

    def clear(self) -> None:
        self._todos.clear()

    def __repr__(self) -> str:
        pending = [self._line(todo) for todo in self._todos.values() if todo.status != "done"]
        return f"TodoManager(done={len(self._todos) - len(pending)}, pending={pformat(pending, max_length=20)})"

    def _state(self, todo: Todo) -> str:
        is_waiting = todo.status == "open" and any(self._todos[dep].status != "done" for dep in todo.deps)
        return "blocked" if is_waiting else todo.status

    def _line(self, todo: Todo) -> str:
        needs = f" (needs {', '.join(todo.deps)})" if todo.deps else ""
        return f"{todo.id} [{self._state(todo)}] {todo.title}{needs}"

    def _checked(self, todo_id: str, deps: list[str]) -> list[str]:
        if unknown := [dep for dep in deps if not isinstance(dep, str) or dep not in self._todos]:
            raise ValueError(f"deps must be a list of ids of existing todos, and {unknown[0]!r} is not one.")
        if todo_id:
            try:
                TopologicalSorter({key: todo.deps for key, todo in self._todos.items()} | {todo_id: deps}).prepare()
            except CycleError as error:
                raise ValueError(f"These todos would wait for each other: {' -> '.join(error.args[1])}.") from None
        return list(dict.fromkeys(deps))


def _check_status(status: str) -> None:
    if status not in ("open", "blocked", "done"):
        raise ValueError(f"A todo's status is 'open', 'blocked' or 'done', not {status!r}.")
