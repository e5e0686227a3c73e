"""Checks that a rewritten file can still be read as what its suffix says."""

import json
import sys
import tomllib

import yaml

from nooa.recipes.neighbours import read_rows
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.markdown import FRONT_MATTER, sections
from nooa_opt.rewrite.trees.kinds import language_of
from nooa_opt.shipped import is_examples
from nooa_opt.tree import ENTRY


def unreadable(path: str, old: str | None, new: str) -> str | None:
    """Why `new` cannot stand in for `old`. A fault that the user's own file has too is excused."""
    language = "examples" if is_examples(path) else language_of(path)
    if (fault := _fault(language, new)) and (path == ENTRY or old is None or not _fault(language, old)):
        return fault
    if language == "python" and not fault and read.needs_later_python(new) and not read.needs_later_python(old or ""):
        return f"The file has syntax that Python {sys.version_info.major}.{sys.version_info.minor} lacks."
    if language == "markdown" and FRONT_MATTER in sections(old or "") and FRONT_MATTER not in sections(new):
        return "The front matter is gone, or has no closing `---`."
    return None


def _fault(language: str, text: str) -> str | None:
    if language == "python" and (error := read.syntax_error(text, whole_file=True)):
        line = "".join(text.split("\n")[(error.lineno or 0) - 1 : error.lineno or 0]).strip()
        return f"The file does not parse: {error.msg}, at `{line}`."
    try:
        text.encode()
        match language:
            case "json":
                json.loads(text.removeprefix(read.BOM))
            case "examples":
                read_rows(text.removeprefix(read.BOM), "the examples")
            case "toml":
                tomllib.loads(text.removeprefix(read.BOM))
            case "yaml":
                list(yaml.compose_all(text, yaml.SafeLoader))
    except (ValueError, yaml.YAMLError, RecursionError) as problem:
        return f"The file does not parse: {' '.join(str(problem).split())}."
    return "The file holds a null byte." if "\0" in text else None
