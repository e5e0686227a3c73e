"""Evolves a copy of examples/support, with a scripted task model and the reflector behind an OpenAI-compatible URL.

project.py run FOLDER --url URL --reflector NAME [--seed N] [--requests N]
project.py report

A run works in FOLDER, which must be new, and adds a line to reports/results/project.jsonl.
`report` writes reports/project.md from those lines.
"""

import argparse
import json
import os
import shutil
import subprocess
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import jinja2
from support_model import answer

import nooa_opt

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "reports/results/project.jsonl"
FAULTY = ("src/support/tools.py", "src/support/risk.py", "skills/refunds/SKILL.md")
MODELS = {
    "model": "openai/task",
    "reflector": "openai/frontier",
    "price": ["openai/task=0.25,2", "openai/frontier=3,15"],
}


class Models(ThreadingHTTPServer):
    """Answers for the task model, and passes the reflector's requests on until it has had its share."""

    def __init__(self, url, most):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.most, self.asked = url, most, set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def respond(self, body):
        request = json.loads(body)
        if request["model"] == "task":
            message = {"role": "assistant", "content": answer(request)}
            usage = {"prompt_tokens": len(json.dumps(request["messages"])) // 4, "completion_tokens": 8}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            return 200, json.dumps({"choices": [choice], "usage": usage}).encode()
        if body not in self.asked and len(self.asked) >= self.most:
            return 401, b'{"error": {"message": "The reflector has had its requests."}}'
        self.asked.add(body)
        headers = {"Content-Type": "application/json"}
        try:
            with urllib.request.urlopen(urllib.request.Request(f"{self.url}/chat/completions", body, headers)) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, body = self.server.respond(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def run(given):
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True).strip()
    results = given.results.absolute()
    os.chdir(shutil.copytree(ROOT / "examples/support", given.folder))
    os.environ["OPENAI_API_KEY"] = "none"
    models = Models(given.url.rstrip("/"), given.requests)
    options = MODELS | {"api_base": f"http://127.0.0.1:{models.server_port}/v1", "seed": given.seed, "concurrency": 4}
    try:
        result = nooa_opt.evolve(holdout=0.35, **options)
    except nooa_opt.RunStopped:
        if len(models.asked) < given.requests:
            raise
        result = nooa_opt.evolve(resume=True, operator="tune")  # which needs no reflector, so it goes to the verdict
    outcome, test = result.outcome, result.review.held_out(result.outcome.best.id)
    row = {"commit": commit, "reflector": given.reflector, "seed": given.seed, "requests": len(models.asked)}
    row |= {"verdict": result.verdict, "summary": result.summary, "rollouts": outcome.rollouts}
    row["held_out"] = test and {"tasks": test.pick.tasks, "seed": test.seed.score, "best": test.pick.score}
    row |= {"files": sorted(result.files()), "patch": result.patch(), "findings": outcome.findings}
    row["steps"] = [vars(step) for step in result.review.steps[1:]]
    with results.open("a") as file:
        print(json.dumps(row), file=file)
    print(result.summary, result.patch(), sep="\n")


def report(given):
    rows = list(map(json.loads, given.results.read_text().splitlines()))
    text = Path(__file__).with_suffix(".md").read_text()
    page = jinja2.Template(text, trim_blocks=True, undefined=jinja2.StrictUndefined).render(rows=rows, faulty=FAULTY)
    (given.results.parents[1] / "project.md").write_text(f"{page.rstrip()}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--results", type=Path, default=RESULTS)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("report").set_defaults(command=report)
    running = commands.add_parser("run")
    running.set_defaults(command=run)
    running.add_argument("folder", type=Path)
    running.add_argument("--url", required=True)
    running.add_argument("--reflector", required=True, help="what answers there, for the report")
    running.add_argument("--seed", type=int, default=0)
    running.add_argument("--requests", type=int, default=12, help="the most that the reflector gets")
    arguments = parser.parse_args()
    arguments.command(arguments)
