"""The free checks that a proposal passes before any rollout is paid for."""

import difflib
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice

from nooa_opt.errors import BadInput
from nooa_opt.rewrite.gates.contract import broken_contract, idle_agent
from nooa_opt.rewrite.gates.flaws import flaws
from nooa_opt.rewrite.gates.scope import Scope, marked_files
from nooa_opt.rewrite.hardcoding import Memorised
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.clients import changed_route, clients_in
from nooa_opt.rewrite.syntax.knobs import find_knobs
from nooa_opt.rewrite.trees.formats import unreadable
from nooa_opt.rewrite.trees.kinds import is_python, python_files
from nooa_opt.rewrite.trees.links import Links, defined_in
from nooa_opt.rewrite.trees.project import Project
from nooa_opt.shipped import is_examples
from nooa_opt.tree import ENTRY, Tree
from nooa_tasks import Signature, Task

DUPLICATE = "This file has been tried already."
_MOST_FLAWS = 5
_MARKS = ("freeze", "tune")


class Gates:
    """`tasks` are the search tasks. An objection may quote one, and goes to the reflector, so give no test task."""

    def __init__(
        self,
        project: Project,
        entry: Signature,
        tasks: Sequence[Task],
        *,
        models: Sequence[str] = (),
        only: Sequence[str] = (),
        freeze: Sequence[str] = (),
        unrunnable: Callable[[str, Mapping[str, str]], str | None] = lambda *_: None,
    ) -> None:
        self.project, self.seed, self.entry, self.models = project, project.seed, entry, models
        for path, text in marked_files(self.seed).items():
            try:
                _refuse_idle_marks(text)
                find_knobs(text, models)  # a bad range in a tune comment is reported before anything is spent
            except BadInput as error:
                raise BadInput(f"{path}: {error}" if path else str(error)) from error
        self.scope = Scope(project, only, freeze)
        self._unrunnable = unrunnable  # what the sandbox would refuse, such as a way round a marked tool
        self._memorised = Memorised([turn for task in tasks for turn in task.turns or [task]], entry.returns)
        self._tried: defaultdict[frozenset[tuple[str, int]], list[Tree]] = defaultdict(list)
        self.remember(self.seed)

    def remember(self, tree: Tree) -> None:
        """Count `tree` as tried, so that it is a duplicate from now on."""
        self._tried[self._vocabularies(tree)].append(tree)

    def objection(self, tree: Tree, parent: Tree) -> str | None:
        """Why `tree`, a rewrite of `parent`, may not run; None if it may. The seed's own flaws are excused."""
        changed = tree.since(parent)
        for path, text in changed.items():
            if why := self.project.refusal(path, tree) or _in(path, unreadable(path, self.seed.get(path), text)):
                return why
        if any(_is_same(tree, other) for other in self._tried[self._vocabularies(tree)]):
            return DUPLICATE
        modules = [path for path, text in changed.items() if path and is_python(path, self.seed.get(path, ""), text)]
        typed, source = self._with_types(tree, modules), _joined(tree, modules)
        return (
            broken_contract(_joined(self.seed, typed), _joined(tree, typed), self.entry)
            or idle_agent(_joined(parent | {ENTRY: self.seed.source}, modules), source, self.entry)
            or " ".join(islice(self._new_flaws(tree, changed), _MOST_FLAWS))
            or changed_route(self._seed_clients, source)
            or self.scope.objection(tree, changed)
            or self._unrunnable(tree.source, tree.files)
            or self._memorised.objection(
                {x: text for x, text in changed.items() if not is_examples(x)}, [self.seed, parent]
            )
        )

    def _new_flaws(self, tree: Tree, changed: Mapping[str, str]) -> Iterator[str]:
        for path, text in changed.items():
            if is_python(path, old := self.seed.get(path, ""), text):
                excused = _flaws(old, tuple(self.models))
                yield from (_in(path, flaw) for flaw in _flaws(text, tuple(self.models)) if flaw not in excused)
        if not self.project.is_one_file:
            yield from (flaw for flaw in self._broken_imports(tree) if flaw not in self._excused_imports)

    def _broken_imports(self, tree: Tree) -> list[str]:
        links = Links(self.project.visible(tree), self.project.entry)
        return list(dict.fromkeys(links.broken(self.project.editable)))

    @cached_property
    def _excused_imports(self) -> set[str]:
        return set(self._broken_imports(self.seed))

    @cached_property
    def _seed_clients(self) -> str:
        """The seed's modules that make a model client, which a new client must be like."""
        return _joined(self.seed, [path for path, text in python_files(self.seed).items() if path and clients_in(text)])

    def _with_types(self, tree: Tree, modules: list[str]) -> list[str]:
        """These modules, and those of earlier edits that define a type which they or the agent's file name."""
        earlier = python_files(Tree("", tree.files_since(self.seed)))
        found = [ENTRY, *modules]
        for path in found:
            names = set(re.findall(r"\b[A-Z]\w*[a-z]\w*", tree[path]))
            found += [x for x, text in earlier.items() if x not in found and names & defined_in(text, imports=False)]
        return [path for path in found[1:] if is_python(path, self.seed.get(path, ""))]

    def _vocabularies(self, tree: Tree) -> frozenset[tuple[str, int]]:
        """Duplicates share these, so a resumed run need not parse all its candidates."""
        words = ((path, _vocabulary(text)) for path, text in tree.since(self.seed).items())
        return frozenset(x for x in words if x[0] not in self.seed or x[1] != _vocabulary(self.seed[x[0]]))


def _joined(tree: Tree, modules: Iterable[str]) -> str:
    """These modules and then the agent's file as one source, for the checks that follow names from one to another."""
    return "\n".join(tree.get(path, "").removeprefix(read.BOM) for path in (*modules, ENTRY))


def _in(path: str, why: str | None) -> str:
    return f"In {path}: {why}" if path and why else why or ""


@lru_cache(maxsize=256)
def _flaws(source: str, models: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(flaws(source, models)))


def _is_same(tree: Tree, other: Tree) -> bool:
    """Whether they differ only in the layout and comments of Python."""
    pairs = ((path, tree.get(path), other.get(path)) for path in tree.differences(other))
    return all(a and b and is_python(path, a, b) and _fingerprint(a) == _fingerprint(b) for path, a, b in pairs)


def _refuse_idle_marks(seed: str) -> None:
    """Ignoring a mistyped or misplaced one would let the search change what the user believes to be frozen."""
    placed = Counter(comment for symbol in read.outline(seed).values() for comment in read.comments(symbol.text))
    for comment, count in Counter(read.comments(seed)).items():
        for word in re.findall(rf"{read.MARK}(\w+)", comment.lower()):
            if word in _MARKS and placed[comment] < count:
                raise BadInput(f"The agent's comment `{comment}` marks nothing. Put it directly above a definition.")
            if word not in _MARKS and ":" in comment and (near := difflib.get_close_matches(word, _MARKS, 1)):
                raise BadInput(f"`{word}` is not known, in the agent's comment `{comment}`. Did you mean `{near[0]}`?")


@lru_cache(maxsize=4096)
def _vocabulary(source: str) -> int:
    """A hash of the words outside comments."""
    code = re.sub(read.STRING_OR_COMMENT, lambda found: "" if found["comment"] else found[0], source, flags=re.S)
    return hash(frozenset(re.findall(r"\w+", code)))


@lru_cache(maxsize=1024)
def _fingerprint(source: str) -> bytes:
    """The same for files that differ only in layout, comments or the order of imported names."""
    body = read.parse(source).body
    imports = sorted(read.name_of(x) + read.dump(name) for x in body if isinstance(x, read.Import) for name in x.names)
    rest = read.dump(*(node for node in body if not isinstance(node, read.Import)))
    return hashlib.sha256("".join([*imports, rest]).encode(errors="backslashreplace")).digest()
