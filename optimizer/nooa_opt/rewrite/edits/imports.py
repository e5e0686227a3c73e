"""Adds imports to a file, and finds the names that still lack one."""

import ast
import re
import sys
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

import libcst as cst
from pyflakes.checker import Checker
from pyflakes.messages import UndefinedLocal, UndefinedName

from nooa_opt.rewrite.edits.blocks import Block, File, Part, inserted, spaced, statement
from nooa_opt.rewrite.syntax import outline as read

# Where each name lives in our runtime and, but for `nooa.recipes`, in NVIDIA's.
_EXPORTS = {
    "nooa": "Agent strategy hidden spec PredictStrategy CodeActStrategy Context DynamicContext EventQuery "
    "GenerationError InvariantError",
    "nooa.config": "CodeActConfig PredictConfig TruncationConfig CaptureConfig FormatConfig ExecutionConfig "
    "TokenBudgetConfig MethodSummarizerConfig",
    "nooa.agents": "TokenBudgetSummarizer MethodSummarizer",
    "nooa.agentdoc": "doc pformat pprint",
    "nooa.context_blocks": "ScopedContext",
    "nooa.recipes": "Calculation Examples calculate majority",
    "nooa.unifiedllm.registry": "get_llm_client",
    "pydantic": "BaseModel Field TypeAdapter",
    "contextlib": "suppress",
    "pathlib": "Path",
    "typing": "Annotated Any Dict List Literal Optional Set Tuple TypedDict Union",
    "collections.abc": "Callable Iterable Sequence",
    "collections": "Counter defaultdict deque",
    "dataclasses": "dataclass",
}
HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
# Only modules whose names are seldom a variable's.
_MODULES = {"asyncio", "collections", "difflib", "functools", "heapq", "itertools", "json", "math", "re", "statistics"}


@lru_cache(maxsize=32)
def undefined_names(source: str) -> list[str]:
    messages = Checker(read.parse_afresh(source)).messages  # pyflakes writes on the tree
    return [x.message_args[0] for x in messages if isinstance(x, UndefinedName | UndefinedLocal)]


def with_missing_imports(source: str, but: Collection[str] = ()) -> str:
    """The file with imports for the well-known names that it lacks, which saves paying a model to add them."""
    missing = sorted({*HOMES, *_MODULES}.intersection(undefined_names(source)).difference(but))
    if not missing:
        return source
    file = File(source)
    block = file.block
    for name in missing:
        line = f"from {HOMES[name]} import {name}" if name in HOMES else f"import {name}"
        block = with_import(block, statement(line))
    return file.write(block)


def are_importable(source: str, names: Collection[str]) -> bool:
    """Whether the file gives none of these well-known names another meaning."""
    lines = [x for x in read.parse(source).body if isinstance(x, read.Import)]
    bound = ((read.bound_by(alias), getattr(line, "module", "") or "") for line in lines for alias in line.names)
    foreign = {name for name, module in bound if module.partition(".")[0] != HOMES.get(name, "").partition(".")[0]}
    return not set(names) & {*foreign, *read.outline(source)}


def with_tidy_imports(before: str, after: str) -> str:
    """`after` with the imports that it lacks, and without the runtime's names that it stopped using.

    Other imports stay, as a cell may use what the file does not.
    """
    after = with_missing_imports(after)
    idle = read.names_in(read.parse(before)) & _imported_from_runtime(after)
    idle = {name for name in idle if len(re.findall(rf"\b{name}\b", after)) == 1}
    if not idle:
        return after
    file = File(after)
    return file.write(without_imports(file.block, lambda _, alias: read.bound_by(alias) in idle))


def _imported_from_runtime(source: str) -> set[str]:
    lines = [x for x in read.parse(source).body if isinstance(x, ast.ImportFrom)]
    own = [line for line in lines if (line.module or "").partition(".")[0] == "nooa"]
    return {read.bound_by(alias) for line in own for alias in line.names} - {"*"}


def imported_names(block: Block) -> dict[str, str]:
    """The variables that the block's imports bind, each with its line."""
    lines = [part.tree for part in block.values() if isinstance(part.tree, read.Import)]
    return {read.bound_by(alias): ast.unparse(line) for line in lines for alias in line.names}


def without_imports(block: Block, unwanted: Callable[[ast.stmt, ast.alias], bool]) -> Block:
    left = {}
    for name, part in block.items():
        given = part.tree.names if isinstance(part.tree, read.Import) else []
        kept = [ast.unparse(alias) for alias in given if not unwanted(part.tree, alias)]
        if len(kept) == len(given):
            left[name] = part
        elif kept and isinstance(part.tree, ast.ImportFrom):
            left[name] = with_aliases(part, kept)
        elif kept:
            left[name] = statement(f"import {', '.join(kept)}").changed(leading_lines=part.node.leading_lines)
    return left


def _origin(line: ast.stmt, alias: ast.alias) -> str:
    """What an import's variable stands for. `import a.b` and `import a.c` give the same."""
    if isinstance(line, ast.ImportFrom):
        return f"{read.name_of(line)} {alias.name}"
    return alias.name if alias.asname else read.bound_by(alias)


def with_import(block: Block, new: Part) -> Block:
    """The module's statements with the names that `new` imports, joined to a line for that module if there is one.

    A name that the file took from elsewhere now comes from here alone, which is how a wrong import is repaired.
    """
    name = read.name_of(new.tree)
    origins = {read.bound_by(x): _origin(new.tree, x) for x in getattr(new.tree, "names", ()) if x.name != "*"}
    block = without_imports(block, lambda line, x: origins.get(read.bound_by(x)) not in (None, _origin(line, x)))
    held = {alias for key, part in block.items() if key.partition("#")[0] == name for alias in aliases(part)}
    lacking = [alias for alias in aliases(new) if alias not in held]
    if not lacking:
        return block
    if name in block and "*" not in (*held, *lacking):
        return block | {name: with_aliases(block[name], [*aliases(block[name]), *lacking])}
    return _with_line(block, f"{name}#{len(block)}" if name in block else name, new)


def aliases(part: Part) -> list[str]:
    return [ast.unparse(alias) for alias in getattr(part.tree, "names", ())]


def with_aliases(part: Part, names: Sequence[str]) -> Part:
    """A `from` import with these names, in sorted order if it was sorted. Comments on the names stay."""
    old, *others = part.node.body
    if aliases(part) == sorted(aliases(part)):
        names = sorted(names)
    fresh = statement(f"{read.name_of(part.tree)} {', '.join(names)}")
    kept = dict(zip(aliases(part), old.names, strict=True))
    pairs = zip(names, fresh.node.body[0].names, strict=True)
    if old.lpar and len(old.names) > 1:
        comma = old.names[0].comma.with_changes(whitespace_after=_next_line(old.names[0].comma.whitespace_after))
        nodes = [kept.get(name) or node.with_changes(comma=comma) for name, node in pairs]
        nodes = [x if x is not old.names[-1] else x.with_changes(comma=comma) for x in nodes[:-1]] + nodes[-1:]
        nodes[-1] = nodes[-1].with_changes(comma=old.names[-1].comma)
    else:
        nodes = [node for _, node in pairs]
    return Part(part.node.with_changes(body=[old.with_changes(names=nodes), *others]), fresh.trees + part.trees[1:])


def _next_line(space: cst.BaseParenthesizableWhitespace) -> cst.BaseParenthesizableWhitespace:
    """The same white space without its comments."""
    if isinstance(space, cst.ParenthesizedWhitespace):
        return space.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[])
    return space


def _with_line(block: Block, name: str, new: Part) -> Block:
    """Puts a new import among the opening ones: `__future__`, then the standard library, then the rest."""
    parts = list(block.items())
    place = int(read.DOCSTRING in block)
    while place < len(parts) and isinstance(tree := parts[place][1].tree, read.Import):
        if _order(tree) > _order(new.tree):
            break
        place += 1
    before = parts[place - 1][1].tree if place else None
    opens_group = before is not None and not (isinstance(before, read.Import) and _same_group(before, new.tree))
    if place < len(parts) and isinstance(parts[place][1].tree, read.Import):
        key, following = parts[place]
        block = block | {key: spaced(following, int(not _same_group(following.tree, new.tree)))}
    return inserted(block, place, name, spaced(new, int(opens_group)))


def _order(node: ast.stmt) -> tuple[int, bool, str]:
    module = read.name_of(node).split()[1]
    group = 0 if module == "__future__" else 1 if module.partition(".")[0] in sys.stdlib_module_names else 2
    return group, isinstance(node, ast.ImportFrom), module


def _same_group(one: ast.stmt, other: ast.stmt) -> bool:
    return _order(one)[0] == _order(other)[0]
