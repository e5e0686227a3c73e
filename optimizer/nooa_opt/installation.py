"""Notices an installation that cannot work. The command line and each fork server check it as they start."""

import importlib.metadata
import sys


def runtime_clash() -> str | None:
    """The explanation, if NVIDIA's distribution is installed beside ours."""
    try:
        version, _ = map(importlib.metadata.version, ("nooa", "nooa-opt"))
    except importlib.metadata.PackageNotFoundError:
        return None
    return (
        f"NVIDIA's nooa {version} and nooa-opt are both installed in {sys.prefix}. Each owns the import name `nooa`, "
        "so their files overwrite each other. Uninstall both there and install NVIDIA's again. Then install nooa-opt "
        f"apart, with `uv tool install` or `pipx install`, and give it --python {sys.executable}."
    )
