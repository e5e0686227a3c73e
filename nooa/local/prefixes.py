"""Keeps the model's reading of recent prompts, so that taking turns between two agents does not reread each."""

from typing import Any

MOST_BYTES = 1 << 30
Messages = list[dict[str, str]]


class Prefixes:
    """llama.cpp reuses only the last prompt, and its own cache copies the whole state after every call."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._current: Messages = []
        self._saved: dict[str, Any] = {}

    def prepare(self, messages: Messages) -> None:
        """Restore the state in which all but the last of these messages were read, if there is one."""
        previous, self._current = self._current, messages[:-1]
        if self._current[: len(previous)] == previous and repr(self._current) not in self._saved:
            return
        self._saved[repr(previous)] = self._model.save_state()
        if state := self._saved.pop(repr(self._current), None):
            self._model.load_state(state)
        while sum(state.llama_state_size + state.scores.nbytes for state in self._saved.values()) > MOST_BYTES:
            del self._saved[next(iter(self._saved))]
