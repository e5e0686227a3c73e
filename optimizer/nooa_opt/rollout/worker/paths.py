"""Which files a worker may read. The kernel can only grant whole folders, so secrets are carved out of them."""

import contextlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from nooa_opt.paths import ANSWER_PACKAGES, is_within
from nooa_opt.rollout.worker.policy import Policy

WORKER_PACKAGES = ("nooa_opt", "landlockpy", "seccompy", "cloudpickle")  # pure Python, so any interpreter can use them
_SECRET_NAMES = {".git", ".nooa-opt", ".ssh", ".aws", ".gnupg", ".netrc", ".git-credentials", *ANSWER_PACKAGES}
SITE_FOLDERS = ("site-packages", "dist-packages")
# A prefix is not granted whole: projects live in /usr/src, and a virtual environment can be a project's own folder.
_PREFIX_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg")
_ETC = """ld.so.cache localtime timezone mime.types passwd group nsswitch.conf hosts host.conf resolv.conf gai.conf
services protocols os-release fonts gitconfig ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/ca-trust"""
_SYSTEM = ("/dev/zero", "/dev/random", "/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu")


@dataclass(frozen=True)
class ReadablePaths:
    """Real paths. `libraries` and `granted` can be read but for `private`; `listed` folders only show names."""

    libraries: list[Path]
    granted: list[Path]
    listed: list[Path]
    private: set[Path]


def survey(policy: Policy, home: Path) -> ReadablePaths:
    """Look at this interpreter and at the user's grants, as they are now."""
    prefixes = {Path(prefix) for prefix in ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)}
    sites = [Path(entry) for entry in sys.path if entry.endswith(SITE_FOLDERS)]
    sites += [site for prefix in prefixes for site in prefix.glob("lib*/python*/*-packages")]
    libraries = [prefix / part for prefix in prefixes for part in _PREFIX_PARTS] + sites
    linked = [entry for site in existing(sites) for entry in site.iterdir() if entry.is_symlink()]
    imported = _locations(["nooa", *WORKER_PACKAGES, *policy.libraries])
    libraries += linked + imported
    libraries += [*map(Path, _SYSTEM), *(Path("/etc", name) for name in _ETC.split())]
    granted = existing([*policy.readable, policy.agent_file])

    # A folder of tasks may also hold the environment that workers run in.
    private = [*carve(map(Path, policy.private), set(existing([sys.prefix]))), home, *_locations(ANSWER_PACKAGES)]
    private += [site / name for site in sites for name in ANSWER_PACKAGES]
    private += [secret for folder in granted + existing(imported) for secret in _secrets_in(folder)]
    private += [entry for entry in existing([policy.project]) for entry in entry.iterdir() if is_secret(entry)]
    private += [path.parent / "__pycache__" for path in private if path.suffix == ".py"]
    # A candidate that read the user's copy of an editable file would be scored on the seed's text.
    private += {Path(policy.project, name) for name in policy.files} - {Path(policy.agent_file)}
    real = {Path(os.path.realpath(path)) for path in private}
    return ReadablePaths(_outermost(existing(libraries)), granted, existing(filter(None, sys.path)), real)


def is_secret(path: Path) -> bool:
    if path.name.startswith(".env") or path.name.endswith(".env"):
        return not os.access(path / "pyvenv.cfg", os.F_OK)  # It is also a common name for a virtual environment.
    return path.name in _SECRET_NAMES


def existing(paths: Iterable[str | Path]) -> list[Path]:
    return sorted({Path(os.path.realpath(path)) for path in paths if os.access(path, os.F_OK)})


def carve(roots: Iterable[Path], private: set[Path]) -> Iterator[Path]:
    """The fewest files and folders that cover all of `roots` but `private`."""
    holders = {parent for path in private for parent in path.parents}
    pending = [root for root in roots if not is_within(root, private)]
    while pending:
        path = pending.pop()
        if path not in holders:
            yield path
            continue
        # A rule on a link would open its target, which may be anywhere.
        with contextlib.suppress(OSError):
            pending += [entry for entry in path.iterdir() if entry not in private and not entry.is_symlink()]


def _outermost(paths: list[Path]) -> list[Path]:
    every = set(paths)
    return [path for path in paths if every.isdisjoint(path.parents)]


def _locations(modules: Iterable[str]) -> list[Path]:
    """Where these modules' packages are, which for an editable install is outside site-packages."""
    names = {module.partition(".")[0] for module in modules} - {"__main__", *sys.stdlib_module_names}
    specs = [spec for name in names if (spec := importlib.util.find_spec(name))]
    places = [place for spec in specs for place in spec.submodule_search_locations or [spec.origin or ""]]
    return [Path(place) for place in places if place]


def _secrets_in(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        closed = {"proc", "dev", "sys"} if folder == "/" else set()
        closed.update(name for name in folders + files if is_secret(Path(folder, name)))
        yield from (Path(folder, name) for name in closed)
        folders[:] = set(folders) - closed
