"""Takes away a worker's rights."""

import errno
import sys
from pathlib import Path

from landlockpy import AccessFS, Ruleset, Scope
from seccompy import Action, Filter

import nooa


def confine(scratch: Path) -> None:
    read = AccessFS.READ_FILE | AccessFS.READ_DIR
    with Ruleset(scoped=Scope.SIGNAL) as rules:
        for path in (sys.prefix, sys.base_prefix, "/usr", Path(nooa.__file__).parent):
            rules.allow_path(path, read)
        rules.allow_path(scratch, rules.handled_fs)
        rules.restrict()
    calls = Filter(default=Action.ALLOW)
    for name in ("socket", "execve", "ptrace"):
        calls.errno(name, errno.EPERM)
    calls.load()
