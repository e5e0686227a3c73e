"""Says how a file is read: Python by symbol, Markdown by section, and any other whole."""

from functools import lru_cache
from pathlib import PurePosixPath

from nooa_opt.rewrite.syntax.outline import syntax_error
from nooa_opt.tree import ENTRY, Tree

TELLING_LINE = 25  # characters
_LANGUAGES = {".py": "python", ".md": "markdown", ".markdown": "markdown", ".mdx": "markdown", ".yml": "yaml"}
_PROSE = ("markdown", "text", "txt", "rst", "prompt", "j2", "jinja", "jinja2", "tmpl", "mustache", "hbs")


def language_of(path: str) -> str:
    suffix = ".py" if path == ENTRY else PurePosixPath(path).suffix.lower()
    return _LANGUAGES.get(suffix) or (suffix[1:] if suffix[1:].isalnum() else "text")


def is_prose(path: str) -> bool:
    """Whether a model reads the file, as it does a docstring."""
    return language_of(path) in _PROSE


def is_python(path: str, *versions: str) -> bool:
    """A `.py` file that does not parse, such as a template, counts as text."""
    return language_of(path) == "python" and all(map(_parses, versions))


def telling_lines(text: str) -> set[str]:
    """The lines that are too long for a file and a prompt to share by chance."""
    return {line for line in map(str.strip, text.splitlines()) if len(line) >= TELLING_LINE}


def python_files(tree: Tree, holding: str = "") -> dict[str, str]:
    """Naming a word that they must hold spares parsing the others."""
    return {path: text for path, text in tree.items() if holding in text and is_python(path, text)}


@lru_cache(maxsize=4096)
def _parses(text: str) -> bool:
    return not syntax_error(text)
