"""What a rewrite changed, across its files."""

from dataclasses import replace

from nooa_opt.rewrite.syntax.changes import Change, Notice, changes, kind_of, notices
from nooa_opt.rewrite.syntax.markdown import sections
from nooa_opt.rewrite.syntax.surfaces import Surface
from nooa_opt.rewrite.trees.kinds import is_prose, is_python, language_of
from nooa_opt.tree import Tree, qualified


def tree_changes(before: Tree, after: Tree) -> list[Change]:
    return [change for path in before.differences(after) for change in file_changes(before, after, path)]


def file_changes(before: Tree, after: Tree, path: str) -> list[Change]:
    old, new = before.get(path, ""), after.get(path, "")
    if before.get(path) == after.get(path):
        return []
    if is_python(path, old, new):
        found = changes(old, new)
    elif language_of(path) == "markdown":
        found = _changed_sections(old, new)
    else:
        found = []
    found = [replace(change, symbol=qualified(path, change.symbol), file=path) for change in found]
    # Moving a symbol changes none, and moving a section changes what a model reads.
    return found or ([] if path in before and is_python(path, old, new) else [whole_change(before, after, path)])


def whole_change(before: Tree, after: Tree, path: str) -> Change:
    old, new = before.get(path), after.get(path)
    surface: Surface = "docstring" if is_prose(path) else "helper"
    surfaces = () if language_of(path) == "python" else (surface,)
    return Change(path, kind_of(old, new), surfaces, old or "", new or "", path)


def tree_notices(before: Tree, after: Tree) -> list[Notice]:
    found = []
    for path, text in after.since(before).items():
        if path not in before:
            found.append(Notice("file", path, f"New file: {path}."))
        if is_python(path, before.get(path, ""), text):
            found += notices(before.get(path, ""), text, path)
    return found


def _changed_sections(before: str, after: str) -> list[Change]:
    old, new = ({name: x.text.rstrip() + "\n" for name, x in sections(text).items()} for text in (before, after))
    return [
        Change(name, kind_of(old.get(name), new.get(name)), ("docstring",), old.get(name, ""), new.get(name, ""))
        for name in new | old
        if old.get(name, "").splitlines() != new.get(name, "").splitlines()
    ]
