"""Runs NVIDIA's quickstarts unchanged on our runtime, against a scripted model. Writes reports/quickstarts.md.

    python experiments/quickstarts.py EXAMPLES_FOLDER SERVER_PYTHON

The folder is `examples` in the source distribution of nooa 0.0.10. It needs the extras `[mcp]` and `[otel]`.
SERVER_PYTHON has `mcp<2`, which the sample MCP server is written for.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.support.model_server import ModelServer, cell  # noqa: E402

RESULTS = ROOT / "reports/results/quickstarts.json"
PAGE = """\
# NVIDIA's quickstarts

**Scripted** model: it gives the simplest value of the type that is asked for, from a cell under CodeAct. So this shows
that the scripts run to their end, and nothing about their answers. They are those of `nooa` 0.0.10, unchanged.
The sample MCP server runs in an environment of its own, as it needs `mcp<2`.

**{ran} of {count}** run. The [table of differences](../docs/runtime.md#differences-from-nvidias-package) lists what the
others need.

| Quickstart | Model calls | Outcome |
|---|--:|---|
{rows}

Made by `python experiments/quickstarts.py EXAMPLES_FOLDER SERVER_PYTHON`, from
[the raw results](results/quickstarts.json).
"""


def simplest(schema):
    match schema:
        case {"enum": [first, *_]}:
            return first
        case {"anyOf": [first, *_]}:
            return simplest(first)
        case {"properties": fields}:
            return {name: simplest(field) for name, field in fields.items()}
        case {"type": "integer" | "number"}:
            return schema.get("minimum", 1)
        case {"type": "array"}:
            return [simplest(schema["items"])] * schema.get("minItems", 1)
    return {"boolean": True, "null": None, "object": {}}.get(schema.get("type"), "Some text.")


def reply(request):
    if tools := request.get("tools"):
        return cell(f"return_result({simplest(tools[1]['function']['parameters']['properties']['result'])!r})")
    wanted = request.get("response_format")
    return json.dumps(simplest(wanted["json_schema"]["schema"])) if wanted else "Some text."


def run(script, server_python):
    with ModelServer(reply) as server, tempfile.TemporaryDirectory() as folder:
        environment = {"NOOA_MODEL": "hosted_vllm/scripted", "HOSTED_VLLM_API_BASE": server.url, "HOME": folder}
        environment["PATH"] = f"{Path(server_python).absolute().parent}{os.pathsep}{os.defpath}"
        done = subprocess.run([sys.executable, script], cwd=folder, env=environment, capture_output=True, text=True)
        server.shutdown()
    fault = done.stderr.splitlines()[-1] if done.returncode else ""
    skipped = done.stdout.partition("\n")[0] if done.stdout.startswith("SKIP") else ""
    return {"name": script.stem, "calls": len(server.requests), "fault": fault or skipped}


def main(examples, server_python):
    results = [run(script, server_python) for script in sorted(Path(examples).resolve().glob("quickstart/[0-9]*.py"))]
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    rows = "\n".join(
        f"| {x['name']} | {x['calls']} | {f'`{fault}`' if (fault := x['fault']) else 'Runs'} |" for x in results
    )
    ran = sum(not result["fault"] for result in results)
    (ROOT / "reports/quickstarts.md").write_text(PAGE.format(ran=ran, count=len(results), rows=rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
