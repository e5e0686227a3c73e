from contextlib import chdir

import pytest

import nooa_opt
from tests.support.browser import CHROMIUM, chromium
from tests.support.busy_run import busy_run


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with chromium() as started:
        yield started


@pytest.fixture(scope="session")
def busy_report(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("busy")):
        busy_run()
        return nooa_opt.load().report().absolute()
