"""The interpreter that workers run in: ours or the user's, what it is lent, and the environment that it sees."""

import importlib.machinery
import importlib.util
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from nooa_opt.errors import BadInput
from nooa_opt.rollout.worker.paths import SITE_FOLDERS, WORKER_PACKAGES
from nooa_opt.rollout.worker.policy import Policy

_FIXED = {
    "LANG": "C.UTF-8",
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",  # Calls are replayed by request, so a printed set must keep its order.
    "PYTHONUNBUFFERED": "1",
    "PYTHON_DOTENV_DISABLED": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "NOOA_MEMORY_EMBEDDING": "none",  # There is no network to fetch a model over.
    "OMP_NUM_THREADS": "1",  # Thread pools do not survive a fork, and rollouts share the cores already.
    "OPENBLAS_NUM_THREADS": "1",
}


def find_python(given: str | None) -> str:
    """`given` is an interpreter's path or name, or the folder of a virtual environment."""
    if given is None:
        return sys.executable
    path = Path(given).expanduser()
    found = shutil.which(path / "bin" / "python" if path.is_dir() else path)
    if not found:
        raise BadInput(f"--python {given}: there is no such interpreter. Give one such as .venv/bin/python.")
    return str(Path(found).absolute())  # Resolving its link would leave the virtual environment.


def environment(policy: Policy, python: str) -> dict[str, str]:
    names = ["PYTHONPATH", "LD_LIBRARY_PATH", "TZ", *policy.variables]
    passed = {name: os.environ[name] for name in names if name in os.environ}
    path = os.pathsep.join([str(Path(python).parent), "/usr/local/bin", "/usr/bin", "/bin"])
    return _FIXED | {"PATH": path} | dict.fromkeys(policy.stand_ins, "held-by-nooa-opt") | passed


def loans() -> dict[str, Any]:
    """What boot.py needs: the worker's own packages, and our runtime for an interpreter that has none."""
    return {
        "packages": {name: folder for name in WORKER_PACKAGES if (folder := folder_of(name))},
        "runtime": folder_of("nooa"),
        "libraries": [entry for entry in sys.path if entry.endswith(SITE_FOLDERS)],
        "abi": importlib.machinery.EXTENSION_SUFFIXES[0],
    }


def folder_of(package: str) -> str | None:
    spec = importlib.util.find_spec(package)
    return str(Path(spec.origin).parent) if spec and spec.origin else None
