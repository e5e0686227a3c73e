"""Runs the Python examples of a page of the manual."""

import ast
import inspect
import re
import sys
import types
from pathlib import Path

_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)


async def run_page(page, **names):
    """Runs the page's blocks in order as one module that starts with `names`. They may await at the top level."""
    blocks = _BLOCK.findall(Path(page).read_text())
    assert blocks, f"{page} has no Python examples"
    file = Path(f"{Path(page).stem.replace('-', '_')}_examples.py").absolute()
    file.write_text("\n".join(blocks))
    module = sys.modules[file.stem] = types.ModuleType(file.stem)
    vars(module).update(names)
    try:
        code = compile(file.read_text(), file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(pending := eval(code, vars(module))):
            await pending
    finally:
        del sys.modules[file.stem]
    return module
