from pathlib import Path

import pytest

from tests.support.doc_examples import run_page


@pytest.mark.parametrize("page", ["tools.md", "memory.md"])
async def test_the_examples_run(page):
    await run_page(Path(__file__).parents[2] / "docs" / page)
