"""Fills in the page's templates. Every value is escaped, so text from tasks and models stays text."""

from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from nooa_opt.report import choices, review, words
from nooa_opt.report.difference import label
from nooa_opt.report.lines import marked_lines


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _static(*names: str) -> Markup:
    """Our own styles and scripts, which are no templates."""
    return Markup("\n".join(files(__package__).joinpath("static", name).read_text("utf-8") for name in names))


def _printable(value: Any) -> Any:
    return words.printable(value) if type(value) is str else value  # Markup is our own, and is left alone


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    helpers = [label, marked_lines, review.roles, review.supported, choices.choices, choices.ship_command, choices.ties]
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {"words": words, "static": _static, "meanings": review.FATE_MEANINGS}
    return environment
