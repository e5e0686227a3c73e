"""Reads the user's agent file, and checks that it may be shown to a reflector."""

from collections.abc import Iterable
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.rewrite.syntax.outline import parse
from nooa_opt.rollout.sandbox.secrets import secrets_in
from nooa_tasks.loading.catalogue import BUILT_IN


def read_agent(path: str) -> str:
    try:
        source = Path(path).read_bytes().decode("utf-8")
        parse(source)
    except OSError as error:
        raise BadInput(f"Cannot read the agent file {path}: {error.strerror}.{_seed_hint(Path(path))}") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except SyntaxError as error:
        raise BadInput(f"{path}, line {error.lineno or 1}: {error.msg}.") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise BadInput(f"{path} is not valid Python: {error}.") from error
    return source


def _seed_hint(path: Path) -> str:
    for suite, seed in BUILT_IN.items():
        if seed == path.name and not path.exists():
            return f" `nooa-opt init {suite}` writes that seed agent as agent.py."
    return ""


def refuse_secrets(path: str, source: str, keys: Iterable[str | None]) -> None:
    """Masking a key would not do: a rewrite could carry the mask back into the user's file."""
    if secrets := secrets_in(path, source, keys):
        line = source.count("\n", 0, min(map(source.find, secrets))) + 1
        raise BadInput(
            f"{path}, line {line} holds a key or password, and the file would be sent to the reflector and"
            ' kept in the run\'s records. Read it with os.environ["NAME"], or import it from a module of its own.'
        )
