"""Removes secrets from text that will be shown or stored."""

import os
import re
from collections.abc import Callable, Iterable

MASK = "[redacted]"
SHORTEST_SECRET = 8  # shorter values, such as "1" or "unused", would blank out ordinary words
_SECRET_NAME = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|CREDENTIALS?)$", re.IGNORECASE)
_KEY_SHAPES = re.compile(
    r"\b(?:(?:sk-|nvapi-|xai-|gsk_|hf_|gh[pousr]_|github_pat_|xox[abp]-|AIza)[\w-]{16,}|A[KS]IA[0-9A-Z]{16})"
)
# A value that is secret by its place. It needs a digit, so that `api_key=settings.api_key` stays readable.
# The opening lookahead lists the labels' first characters, which makes the search several times quicker.
_LABELLED = re.compile(
    r"""(?=[baps?&])(\bBearer |(?:api[_-]?key|access[_-]token|secret|password|[?&]key)\\?["']? ?[:=] ?\\?["']?)"""
    r"(?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{8,}",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/@]{1,200}(?=@)")


def is_secret_name(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable))


def url_passwords(text: str) -> list[str]:
    return [found[0].removeprefix(found[1]) for found in _URL_PASSWORD.finditer(text)]


def redact(text: str, also: Iterable[str | None] = ()) -> str:
    """`text` without the environment's secrets, those in `also`, and anything shaped like a key."""
    return redactor(also)(text)


def redactor(also: Iterable[str | None] = ()) -> Callable[[str], str]:
    """`redact` for many texts: it reads the environment only once."""
    known = [*also, *(os.environ[name] for name in os.environ if is_secret_name(name))]
    secrets = [secret for secret in known if secret and len(secret) >= SHORTEST_SECRET]
    secrets.sort(key=len, reverse=True)

    def without_secrets(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, MASK)
        text = _KEY_SHAPES.sub(MASK, text)
        return _URL_PASSWORD.sub(rf"\1{MASK}", _LABELLED.sub(rf"\1{MASK}", text))

    return without_secrets
