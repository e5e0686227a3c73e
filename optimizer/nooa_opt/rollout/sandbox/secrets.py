"""Finds the secrets that a worker is given, and keeps them out of all that it sends."""

import ast
import copy
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus

from nooa.common.redact import SHORTEST_SECRET, is_secret_name, redact, url_passwords
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rollout.worker.policy import Policy

_KEY_LIKE = re.compile(r"(?=\S*\d)\S{20,}")  # unlike the placeholders that local servers take, such as "EMPTY"
_RANDOM = r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{12,}"
_RANDOM_RUN = re.compile(_RANDOM, re.IGNORECASE)
_CREDENTIAL = re.compile(rf"(?:token|authorization)\W{{1,6}}(?:\w+ )?((?:[\w-]*[_-])?{_RANDOM})", re.IGNORECASE)
_PASSWORD = re.compile(
    r"""(?:password|passwd|secret)["']? ?[:=] ?["']?((?=\S*\d)(?=\d*[a-z])[^\s"']{8,})""", re.IGNORECASE
)


def variable_secrets(names: Iterable[str]) -> Iterator[str]:
    """The values, or parts of them, that are secret. A setting such as MODE=production is an ordinary word."""
    for name in names:
        value = os.environ.get(name, "").strip()
        random_parts = [] if value.startswith("/") else _RANDOM_RUN.findall(value)
        if is_secret_name(name) or (random_parts and "://" not in value):
            yield value
        yield from (*random_parts, *url_passwords(value))


def written_secrets(source: str, known: Iterable[str | None] = ()) -> list[str]:
    """The keys and passwords in a file's strings and comments."""
    if read.syntax_error(source):
        return []
    nodes = ast.walk(read.parse(source))
    strings = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return _secrets_among([*strings, *read.comments(source)], source, known)


def secrets_in(name: str, text: str, known: Iterable[str | None] = ()) -> list[str]:
    """The keys and passwords in a file of any kind."""
    is_code = name.endswith(".py") and not read.syntax_error(text)
    return written_secrets(text, known) if is_code else _secrets_among([text], text, known)


def _secrets_among(texts: list[str], source: str, known: Iterable[str | None]) -> list[str]:
    passwords = [word for word in _PASSWORD.findall(source) if _is_literal(word, texts)]
    if not (words := [word for text in texts for word in _KEY_LIKE.findall(text)]):
        return passwords
    masked, credentials = redact(source, known), _CREDENTIAL.findall(source)
    keys = [x for x in words if source.count(x) > masked.count(x) or any(found in x for found in credentials)]
    return list(dict.fromkeys([*keys, *passwords]))


def _is_literal(word: str, texts: list[str]) -> bool:
    """Not code, nor a template's field such as ${DB2_PASSWORD}."""
    return any(word in text for text in texts) and not re.search(r"[{<(]|^\$", word)


class Mask:
    """Swaps each secret for a placeholder, and back. So a model that is shown one can still use it in its code."""

    def __init__(self, policy: Policy) -> None:
        written = (secret for _, text in policy.modules.values() for secret in written_secrets(text))
        secrets = [
            secret for secret in (*variable_secrets(policy.variables), *written) if len(secret) >= SHORTEST_SECRET
        ]
        spellings = dict.fromkeys(spelling for secret in secrets for spelling in _spellings(secret))
        placeholders = {spelling: f"[redacted {number}]" for number, spelling in enumerate(spellings, 1)}
        self._pairs = sorted(placeholders.items(), key=lambda pair: -len(pair[0]))

    def with_folders(self, folders: Mapping[str, str]) -> "Mask":
        """A mask that also gives these folders, which differ between rollouts, steady names."""
        wider = copy.copy(self)
        wider._pairs = [*folders.items(), *self._pairs]
        return wider

    def hide(self, text: str) -> str:
        for secret, placeholder in self._pairs:
            text = text.replace(secret, placeholder)
        return text

    def hide_in_json(self, line: bytes) -> bytes:
        for secret, placeholder in self._pairs:
            line = line.replace(_as_json(secret), placeholder.encode())
        return line

    def reveal_in_json(self, line: bytes) -> bytes:
        for secret, placeholder in self._pairs:
            line = line.replace(placeholder.encode(), _as_json(secret))
        return line


def _spellings(secret: str) -> list[str]:
    """As it is, in an address, and in a repr."""
    raw = os.fsencode(secret)
    return [secret, quote(raw), quote(raw, safe=""), quote_plus(raw), repr(secret)[1:-1]]


def _as_json(text: str) -> bytes:
    return os.fsencode(json.dumps(text, ensure_ascii=False)[1:-1])
