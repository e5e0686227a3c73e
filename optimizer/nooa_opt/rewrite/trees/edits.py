"""Takes each block of a reply to the file that it names."""

import re
from collections import defaultdict
from dataclasses import replace

from nooa_opt.rewrite.edits.apply import NO_CHANGE, apply_blocks, only_quotes
from nooa_opt.rewrite.edits.blocks import with_line_ends_of
from nooa_opt.rewrite.edits.imports import with_missing_imports
from nooa_opt.rewrite.edits.markdown_edits import with_sections
from nooa_opt.rewrite.edits.placeholders import EditError, refuse_abridged, refuse_stubs_in
from nooa_opt.rewrite.edits.replies import Fence, NoEdit, read_reply
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.changes import imported
from nooa_opt.rewrite.trees.kinds import is_python, language_of
from nooa_opt.rewrite.trees.project import Project
from nooa_opt.tree import ENTRY, Tree, is_script

_NAMING_COMMENT = re.compile(r"\s*#\s*(?:(?:file|path|in)\b:?\s*)?(\S+)[ \t]*\n", re.I)


def apply_to_tree(project: Project, tree: Tree, reply: str, traces: str = "") -> tuple[Tree, str]:
    """The tree after the edit in a reflector's reply, and the reason that the reply gives."""
    reading = read_reply(reply, also=("markdown", "md") if project.edit else ())
    fences = [_addressed(project, tree, fence) for fence in reading.fences]
    fences = [x for x in fences if not (x.path in project.readable and only_quotes(x.text, project.readable[x.path]))]
    fences = [x for x in fences if x.path or x.is_python or not only_quotes(x.text, "\n".join(tree.files.values()))]
    if not fences:
        raise NoEdit(reading.reason) if reading.reason else EditError(NO_CHANGE)
    by_path: dict[str, list[Fence]] = defaultdict(list)
    for fence in [x for x in fences if x.path or not only_quotes(x.text, traces)] or fences:
        by_path[fence.path].append(fence)
    after = tree
    for path, blocks in by_path.items():
        if why := project.refusal(path, after):
            raise EditError(why)
        try:
            after |= {path: _edited(path, tree.get(path), blocks, tree.source)}
        except EditError as error:
            raise EditError(f"In {path}: {error}" if path else str(error)) from error
    if not after.since(tree):
        raise EditError(NO_CHANGE)
    _refuse_shadows(project, tree, after.source)
    return after, reading.reason


def _addressed(project: Project, tree: Tree, fence: Fence) -> Fence:
    """The block under its file's path. Models shorten paths, and put them in a first comment."""
    known = project.visible(tree)
    comment = None if fence.path else _NAMING_COMMENT.match(fence.text)
    if comment and comment[1] in known and not project.is_one_file:
        fence = replace(fence, path=comment[1], text=fence.text[comment.end() :])
    path = fence.path.removeprefix("./")
    if path and path not in known and not project.editable(path):
        endings = [other for other in known if other.endswith(f"/{path}")]
        path = endings[0] if len(endings) == 1 else path
    # With one file, the prompt gives no name, so a reply can only make one up.
    made_up = project.is_one_file and fence.is_python and "/" not in path and "\\" not in path
    return (
        replace(fence, path=ENTRY, language="python") if path == project.entry or made_up else replace(fence, path=path)
    )


def _edited(path: str, text: str | None, fences: list[Fence], entry: str) -> str:
    if path == ENTRY and not all(fence.is_python for fence in fences):
        raise EditError("A block of Markdown names no file. Give its path after the language.")
    if text and text.strip() and is_python(path, text):
        return apply_blocks(text, [fence.text for fence in fences])
    old = text or ""
    new = re.sub(r"\r\n?", "\n", old.removeprefix(read.BOM))
    for fence in fences:
        if language_of(path) == "markdown":
            new = with_sections(new, fence.text, whole=fence.whole)
        elif is_python(path, fence.text):
            refuse_stubs_in(fence.text)
            new = with_missing_imports(fence.text)
        else:
            refuse_abridged(old, fence.text)
            new = fence.text
    if old.removeprefix(read.BOM).rstrip().splitlines() == new.rstrip().splitlines() and text is not None:
        return old
    if not old and (is_script(new) or path.endswith(".sh")):
        return new  # A shell cannot run a file with CRLF.
    bom = read.BOM if old.startswith(read.BOM) else ""
    # A file with no final line end may be put into a prompt as it is.
    return with_line_ends_of(old or entry, bom + (new if not old or old.endswith(("\n", "\r")) else new.rstrip("\n")))


def _refuse_shadows(project: Project, tree: Tree, source: str) -> None:
    """A definition that was meant for another file, and would hide the one that is imported from there."""
    before, names = read.outline(tree.source), imported(source)
    for name in (name for name in read.outline(source) if name in names and name not in before):
        for path, text in {**project.readable, **tree.files}.items():
            if name in text and is_python(path, text) and name in read.outline(text):
                advice = project.refusal(path, tree) or f"Give it in a block that opens with ```python {path}"
                raise EditError(f"{name} is defined in {path}. {advice}")
