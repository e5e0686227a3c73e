"""Fetches a built-in suite's files once, from a pinned commit, or finds them in the user's folder."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from nooa_tasks.suite import SuiteError
from nooa_tasks.tables import Row, read_rows
from nooa_tasks.wording import listed

HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Source:
    suite: str
    folder: str  # on GitHub, as OWNER/REPOSITORY/COMMIT/PATH
    checksums: dict[str, str | None]  # SHA-256 by file name. The commit alone pins a file that has none.

    def file(self, name: str, data_dir: Path | None) -> Path:
        if data_dir is None:
            return self._downloaded(name)
        # A sample such as train_1000.jsonl may stand in for train.jsonl.
        samples = sorted(data_dir.glob(f"{Path(name).stem}_*{Path(name).suffix}"))
        found = [data_dir / name] if (data_dir / name).is_file() else samples
        if len(found) != 1:
            raise SuiteError(f"{data_dir} must hold {name} for the suite {self.suite}. It is at {self._url(name)}.")
        return found[0].resolve()

    def _url(self, name: str) -> str:
        return f"{HOST}/{self.folder}/{name}"

    def _downloaded(self, name: str) -> Path:
        import pooch

        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "nooa-opt", "suites", self.suite)
        if not (cache / name).exists():
            print(f"Downloading {self._url(name)}", file=sys.stderr)
        pooch.get_logger().disabled = True
        try:
            return Path(pooch.retrieve(self._url(name), self.checksums[name], name, cache))
        except (OSError, ValueError) as error:
            advice = f"Try again, or put {', '.join(self.checksums)} in a folder and name it with --data-dir."
            raise SuiteError(f"Cannot download {self._url(name)}: {error}\n{advice}") from error


def rows_with(file: Path, *columns: str) -> list[Row]:
    """The file's rows, each of which has these columns filled."""
    rows = read_rows(file, columns[0])
    for row in rows:
        if missing := [column for column in columns if row.cells.get(column) in (None, "")]:
            raise SuiteError(f"{row.place} lacks {listed(missing)}, which this suite's files have.")
    return rows
