"""Runs the command line in this process, which spares each call its imports."""

import io
import json
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from nooa_opt.cli.app import main


class Said(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def command(*arguments, status=0):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ending:
        main(list(map(str, arguments)))
    said = Said(out.buffer.getvalue().decode(), err.getvalue())
    assert ending.value.code == status, said
    return said


def git(*arguments, **options):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, **options).stdout.decode()


def commit_everything():
    for line in ("init -q", "config user.name Tester", "config user.email t@localhost", "add -A", "commit -qm Start"):
        git(*line.split())
