"""Follows the agent file's imports to the user's own modules. Nothing else beside the agent is given to workers."""

import ast
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.paths import ANSWER_PACKAGES, is_within
from nooa_opt.rewrite.syntax.outline import parse

_NEVER_LOCAL = {"nooa", "nooa_opt", *ANSWER_PACKAGES, *sys.stdlib_module_names}


@dataclass
class Imports:
    agent_file: str
    agent_module: str
    seed: str
    roots: list[Path]
    modules: dict[str, tuple[str, str]] = field(default_factory=dict)  # file and text, by name
    libraries: set[str] = field(default_factory=set)
    factory: str | None = None  # these are written as module:function
    stand_ins: list[str] = field(default_factory=list)

    @property
    def sources(self) -> dict[str, str]:
        """The text of each of the user's files, with the agent's first."""
        return {self.agent_file: self.seed} | dict(self.modules.values())


def follow_imports(
    agent: Path, private: set[Path], factory: str | None = None, stand_ins: Sequence[str] = ()
) -> Imports:
    """Modules are looked for beside the agent, above its package, in the working folder and in `src`."""
    root, name = _import_name(agent)
    name = "candidate" if root == agent.parent else name
    layouts = [folder for folder in (*agent.parents[:3], Path.cwd() / "src") if folder.name == "src"]
    roots = list(dict.fromkeys([agent.parent, root, Path.cwd(), *filter(Path.is_dir, layouts)]))
    found = Imports(str(agent), name, _read(agent), roots)
    pending = [*_with_parents(name)[:-1], *_imported(found.seed, name.rpartition(".")[0])]
    found.factory = _reference("--factory", factory, roots) if factory else None
    found.stand_ins = [_reference("--stand-in TOOL=", given.partition("=")[2], roots) for given in stand_ins]
    for reference in filter(None, (found.factory, *found.stand_ins)):
        pending += _with_parents(reference.partition(":")[0])
    for name in pending:
        if name in found.modules or name in found.libraries or name == found.agent_module:
            continue
        file = _find(name, found.roots)
        if file is None:
            found.libraries.add(name)
        elif is_within(file.resolve(), private):
            raise BadInput(
                f"The agent imports {file}, which is part of the suite or scorer, so candidates may not read it. "
                "Move what they share to a module of its own."
            )
        else:
            found.modules[name] = (str(file), text := _read(file))
            pending += _imported(text, name if file.name == "__init__.py" else name.rpartition(".")[0])
    _add_namespaces(found)
    found.libraries = {name for name in found.libraries if name.partition(".")[0] not in found.modules}
    # A package in `src` that the agent is no part of may be installed too, and is then readable as any library is.
    apart = [folder for folder in layouts if folder not in (agent.parent, root, Path.cwd())]
    found.libraries |= {
        name for name, (file, _) in found.modules.items() if "." not in name and is_within(Path(file), apart)
    }
    return found


def _import_name(file: Path) -> tuple[Path, str]:
    """The folder that a file is imported from, and its name there."""
    root = next((folder for folder in file.parents if not (folder / "__init__.py").exists()), file.parent)
    return root, ".".join(file.with_suffix("").relative_to(root).parts)


def _reference(option: str, given: str, roots: list[Path]) -> str:
    """`module:function`, from that or from `file.py:function`. The file's root joins `roots`."""
    module, _, function = given.rpartition(":")
    if module.endswith(".py"):
        if not Path(module).is_file():
            raise BadInput(f"{option} {given}: there is no file {module}.")
        root, module = _import_name(Path(module).resolve())
        roots += [] if root in roots else [root]
    if not all(map(str.isidentifier, [*module.split("."), *function.split(".")])):
        raise BadInput(f"{option} takes module:function, such as shop.app:build, not {given!r}.")
    return f"{module}:{function}"


def _add_namespaces(found: Imports) -> None:
    """A folder with no __init__.py is a package only if a module was found in it."""
    for name, (file, _) in list(found.modules.items()):
        folders = Path(file.removesuffix("/__init__.py")).parents
        for parent, folder in zip(reversed(_with_parents(name)[:-1]), folders, strict=False):
            found.modules.setdefault(parent, (str(folder / "__init__.py"), ""))


def _read(file: Path) -> str:
    try:
        return importlib.util.decode_source(file.read_bytes()) if file.is_file() else ""
    except (OSError, SyntaxError, UnicodeDecodeError) as error:
        raise BadInput(f"Cannot read {file}: {error}.") from error


def _find(name: str, roots: list[Path]) -> Path | None:
    if name.partition(".")[0] in _NEVER_LOCAL:
        return None
    places = [root.joinpath(*name.split(".")) for root in roots]
    files = [file for place in places for file in (place / "__init__.py", place.with_suffix(".py"))]
    return next((file for file in files if file.is_file()), None)


def _with_parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def _imported(text: str, package: str) -> Iterator[str]:
    """Every name that may be a module, since `from a import b` does not say whether `b` is one."""
    try:
        tree = parse(text)
    except SyntaxError:
        return  # The worker reports it, with the line, if the module is really imported.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (name for alias in node.names for name in _with_parents(alias.name))
        elif isinstance(node, ast.ImportFrom) and node.level <= (package.count(".") + 1 if package else 0):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from _with_parents(base)
            yield from (f"{base}.{alias.name}" for alias in node.names if alias.name != "*")
