"""What a rewrite may touch, by `--only`, `--freeze` and `# nooa-opt: freeze` comments."""

import difflib
from collections.abc import Iterable, Sequence

from nooa_opt.errors import BadInput
from nooa_opt.rewrite import outline as read
from nooa_opt.rewrite.changes import Change, changes, imported
from nooa_opt.rewrite.surfaces import SURFACES, Surface


class Scope:
    """A change must be to an open symbol and on open surfaces. A class's name stands for its members too."""

    def __init__(self, seed: str, only: Sequence[str] = (), freeze: Sequence[str] = ()) -> None:
        self.seed = seed
        only, freeze = _split(only), _split(freeze)
        asked = [surface for surface in SURFACES if surface in only] or SURFACES
        self.surfaces: tuple[Surface, ...] = tuple(surface for surface in asked if surface not in freeze)
        self.only = self._symbols("--only", only)
        marked = [name for name, symbol in read.outline(seed).items() if symbol.marked("freeze")]
        self.frozen = [*self._symbols("--freeze", freeze), *marked]
        if not self.surfaces or (self.only and all(_under(name, self.frozen) for name in self.only)):
            raise BadInput("Everything that may be changed is also frozen. Loosen --only, --freeze or the comments.")

    def _symbols(self, option: str, names: Sequence[str]) -> list[str]:
        symbols = {name: x for name, x in read.outline(self.seed).items() if not isinstance(x.node, read.Import)}
        found = []
        for name in (name for name in names if name not in SURFACES):
            matches = [name] if name in symbols else [key for key, x in symbols.items() if x.short_name == name]
            if not matches:
                choices = [*SURFACES, *symbols, *(symbol.short_name for symbol in symbols.values())]
                hint = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, choices, 1))
                surfaces = ", ".join(SURFACES)
                raise BadInput(f"{option} {name}: that is no symbol of the agent, and no surface ({surfaces}).{hint}")
            found += matches
        return found

    def allows(self, symbol: str, surface: Surface) -> bool:
        return surface in self.surfaces and not _under(symbol, self.frozen) and self._listed(symbol)

    def _listed(self, symbol: str) -> bool:
        return not self.only or _under(symbol, self.only)

    def rules(self) -> list[str]:
        """The limits, in sentences for a reflector."""
        rules = []
        if self.only:
            rules.append(f"Change only {', '.join(self.only)}. You may add definitions for these to use.")
        if self.frozen:
            rules.append(f"Leave {', '.join(self.frozen)} exactly as written.")
        if len(self.surfaces) < len(SURFACES):
            rules.append(f"Change nothing but: {'; '.join(_WORDS[surface] for surface in self.surfaces)}.")
        return rules

    def objection(self, source: str) -> str | None:
        """Why `source` is out of scope. It is held against the seed, so a lineage cannot drift out by steps."""
        if not (self.only or self.frozen or len(self.surfaces) < len(SURFACES)):
            return None
        found = changes(self.seed, source)
        needed = self._needed(source)
        for change in found:
            if _under(change.symbol, self.frozen):
                return f"{change.symbol} is frozen, but was {change.kind}."
            if closed := [surface for surface in change.surfaces if surface not in self.surfaces]:
                return f"{change.symbol} changes {_WORDS[closed[0]]}, which this run leaves alone."
            if not (self._listed(change.symbol) or _is_import(change) or _is_new_in(change, needed)):
                return f"{change.symbol} was {change.kind}, but only {', '.join(self.only)} may change."
        was, now = imported(self.seed), imported(source)
        rebound = [name for name in now if now[name] != was.get(name) and _under(name, self.frozen)]
        return f"{rebound[0]} is frozen, but an import replaces it." if rebound else None

    def _needed(self, source: str) -> set[str]:
        """The names that open symbols use, directly or through definitions that the seed does not have."""
        symbols, seed = read.outline(source), read.outline(self.seed)
        waiting = [symbol for name, symbol in symbols.items() if self.only and self._listed(name)]
        fresh = [symbol for name, symbol in symbols.items() if name not in seed]
        used: set[str] = set()
        while waiting:
            names = read.names_in(*waiting.pop().nodes) - used
            used |= names
            waiting += [symbol for symbol in fresh if symbol.short_name in names]
        return {name for name in symbols if name not in seed and "#" not in name and symbols[name].short_name in used}


_WORDS: dict[Surface, str] = {
    "docstring": "docstrings",
    "signature": "signatures and types",
    "helper": "Python code",
    "strategy": "strategies and which methods the model implements",
    "context": "context policy",
    "model": "the choice of model",
}


def _split(names: Sequence[str]) -> list[str]:
    """Takes `a,b` as two names, and a surface in the plural as that surface."""
    plain = [part.strip() for name in names for part in name.split(",") if part.strip()]
    spellings = {surface + ending: surface for surface in SURFACES for ending in ("", "s")} | {"strategies": "strategy"}
    return [spellings.get(name, name) for name in plain]


def _under(symbol: str, names: Iterable[str]) -> bool:
    return any(symbol == name or symbol.startswith((f"{name}.", f"{name}#", f"{name}[")) for name in names)


def _is_import(change: Change) -> bool:
    return change.symbol.startswith(("import ", "from ")) and not change.surfaces


def _is_new_in(change: Change, needed: set[str]) -> bool:
    return change.kind == "added" and _under(change.symbol, needed)
