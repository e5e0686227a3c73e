import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PLACES = {
    "nooa": "nooa",
    "optimizer/nooa_opt": "nooa_opt",
    "tasks/nooa_tasks": "nooa_tasks",
    "agents": "nooa_tasks/seeds",
}


def test_the_wheel_holds_every_module_prompt_template_and_seed_and_nothing_else(tmp_path):
    (wheel,) = (
        pytest.importorskip("hatchling.builders.wheel")
        .WheelBuilder(str(ROOT))
        .build(directory=str(tmp_path), versions=["standard"])
    )
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {
        f"{place}/{file.relative_to(ROOT / folder).as_posix()}"
        for folder, place in PLACES.items()
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert {"nooa_opt/operators/prompts/system.md", "nooa_tasks/seeds/triage.py", "nooa/memory/schema.sql"} <= held
