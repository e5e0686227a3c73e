"""Reads the user's agent file, and checks that it may be shown to a reflector."""

import ast
import re
from collections.abc import Iterable
from pathlib import Path

from nooa.redact import redact
from nooa_opt.errors import BadInput
from nooa_tasks.catalogue import BUILT_IN

_KEY_LIKE = re.compile(r"(?=\S*\d)\S{20,}")  # unlike the placeholders that local servers take, such as "EMPTY"


def read_agent(path: str) -> str:
    try:
        source = Path(path).read_bytes().decode("utf-8")
        ast.parse(source.encode(), path)
    except OSError as error:
        raise BadInput(f"Cannot read the agent file {path}: {error.strerror}.{_seed_hint(Path(path))}") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except SyntaxError as error:
        raise BadInput(f"{path}, line {error.lineno or 1}: {error.msg}.") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise BadInput(f"{path} is not Python that can be read: {error}.") from error
    return source


def _seed_hint(path: Path) -> str:
    for suite, seed in BUILT_IN.items():
        if seed == path.name and not path.exists():
            return f" `nooa-opt init {suite}` writes that seed agent as agent.py."
    return ""


def refuse_secrets(path: str, source: str, keys: Iterable[str | None]) -> None:
    """Masking a key would not do: a rewrite could carry the mask back into the user's file."""
    masked = redact(source, keys)
    for node in ast.walk(ast.parse(source.encode())):
        if not (isinstance(node, ast.Constant) and isinstance(text := node.value, str) and _KEY_LIKE.fullmatch(text)):
            continue
        if text in source and text not in masked:
            raise BadInput(
                f"{path}, line {node.lineno} holds a key or password, and the file would be sent to the reflector and"
                ' kept in the run\'s records. Read it with os.environ["NAME"], or import it from a module of its own.'
            )
