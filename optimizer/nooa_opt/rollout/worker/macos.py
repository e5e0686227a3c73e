"""Confinement on macOS, where a process must be started anew under `sandbox-exec`."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from nooa_opt.rollout.worker.paths import ReadablePaths, existing
from nooa_opt.rollout.worker.policy import Policy, Start

_SYSTEM = ("/System/Library", "/System/Volumes/Preboot/Cryptexes", "/private/var/db/timezone", "/opt/homebrew/Cellar")
_BASE = """(version 1)
(deny default)
(allow file-read-metadata)
(allow file-read-data (literal "/"))
(allow file-read* file-write-data (literal "/dev/null"))
(allow sysctl-read (sysctl-name-prefix "hw." "kern.os" "kern.version" "kern.hostname" "kern.usrstack" "machdep."))
(allow signal process-info* (target same-sandbox))
(allow process-exec)"""
_NETWORK = """(allow system-socket)
(allow network* (remote ip) (local ip) (literal "/private/var/run/mDNSResponder"))"""


class Confinement:
    """Writes each worker's profile, and starts it again under that."""

    def __init__(self, policy: Policy, reach: ReadablePaths, home: Path) -> None:
        self._policy, self._reach, self._home = policy, reach, home

    def profile(self, start: Start) -> str:
        """Later rules win."""
        policy, reach = self._policy, self._reach
        own = (start.readable or []) if start.argv else [f"{self._home}/policy.json", f"{self._home}/lent.json"]
        rules = [
            _BASE,
            _rule("allow file-read*", [*_SYSTEM, *reach.libraries, *([] if start.argv else reach.granted)]),
            _rule("allow file-read-data", reach.listed, "literal"),
            _rule("deny file-read-data", sorted(reach.private)),
            _rule("allow file-read*", [start.folder, *existing([*own, *filter(None, [start.tree])])]),
            _rule("allow file-write*", [start.folder]),
            "(allow process-fork)" if start.argv or policy.programs else "",
            _NETWORK if policy.net and not start.argv else "",
        ]
        return "\n".join(filter(None, rules))

    def enter(self, start: Start) -> None:
        worker = [sys.executable, str(Path(__file__).with_name("boot.py")), str(self._home), "--spawned"]
        worker.append(json.dumps(vars(start)))
        os.execv("/usr/bin/sandbox-exec", ["sandbox-exec", "-p", self.profile(start), *(start.argv or worker)])


def _rule(action: str, paths: Iterable[str | Path], extent: str = "subpath") -> str:
    filters = " ".join(f"({extent} {json.dumps(str(path), ensure_ascii=False)})" for path in paths)
    return f"({action} {filters})" if filters else ""  # A rule with no filter would apply to everything.
