"""The script that starts a fork server, in an interpreter that need not have nooa-opt installed.

Usage: boot.py HOME, or boot.py HOME --spawned START for a single worker that is confined already.
"""

import importlib.machinery
import importlib.util
import json
import sys
from pathlib import Path


class PackageFinder:
    """Finds the packages that the optimizer lends to this interpreter, without showing it their neighbours."""

    def __init__(self, folders: "dict[str, str]") -> None:
        self._folders = folders

    def find_spec(self, name: str, *_: object) -> "importlib.machinery.ModuleSpec | None":
        if name not in self._folders:
            return None
        return importlib.util.spec_from_file_location(name, Path(self._folders[name], "__init__.py"))


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Python 3.11 or later is needed.")
    del sys.path[0]  # this script's folder
    home = Path(sys.argv[1])
    lent = json.loads((home / "lent.json").read_text())
    if not importlib.util.find_spec("nooa"):
        lent["packages"]["nooa"] = lent["runtime"]
        if lent["abi"] == importlib.machinery.EXTENSION_SUFFIXES[0]:
            sys.path += lent["libraries"]
        elif not importlib.util.find_spec("pydantic"):
            sys.exit("That environment has neither nooa nor pydantic. Install one of them there.")
    sys.meta_path.insert(0, PackageFinder(lent["packages"]))

    from nooa_opt.installation import runtime_clash

    if clash := runtime_clash():
        sys.exit(clash)
    from nooa_opt.rollout.worker import server

    if "--spawned" in sys.argv:
        server.work_alone(home, sys.argv[-1])
    else:
        server.Server(home).serve()


if __name__ == "__main__":
    main()
