"""Turns the user's options into the policy that workers live under."""

import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nooa_opt.broker.declared import declared_clients
from nooa_opt.errors import BadInput
from nooa_opt.paths import is_within
from nooa_opt.rewrite.trees.local_modules import Imports, follow_imports
from nooa_opt.rollout.sandbox.edited import Edited, find_edited
from nooa_opt.rollout.sandbox.gateway import allowed_hosts
from nooa_opt.rollout.sandbox.marks import Marks
from nooa_opt.rollout.worker.paths import is_secret
from nooa_opt.rollout.worker.policy import Policy
from nooa_opt.settings import Settings
from nooa_opt.shipped import is_examples

_PROVIDERS = "OPENAI|ANTHROPIC|GEMINI|GOOGLE|AZURE|NVIDIA|NVIDIA_NIM|OPENROUTER|GROQ|MISTRAL|DEEPSEEK|TOGETHER|XAI"
PROVIDER_KEY = rf"(?:{_PROVIDERS})_API_KEY"
_REQUIRED_KEY = re.compile(rf"""environ\[["']({PROVIDER_KEY})["']\]""")
_NAMED_KEY = re.compile(rf"""["']({PROVIDER_KEY})["']""")


class Project(NamedTuple):
    policy: Policy
    edited: Edited
    marks: Marks


def make_policy(settings: Settings, private_paths: Sequence[str]) -> Policy:
    return read_project(settings, private_paths).policy


def read_project(settings: Settings, private_paths: Sequence[str]) -> Project:
    agent = Path(settings.agent).resolve()
    private = {Path(path).resolve() for path in (*private_paths, ".nooa-opt")}
    imports = follow_imports(agent, private, settings.factory, settings.stand_in)
    edited = find_edited(settings, imports, private)
    marks = Marks(settings, imports, edited)
    entry = {agent.relative_to(edited.project).as_posix(): imports.seed} if edited.project in agent.parents else {}
    policy = Policy(
        agent_file=str(agent),
        agent_module=imports.agent_module,
        project=str(Path.cwd()),
        roots=[str(root) for root in imports.roots],
        modules=imports.modules,
        factory=imports.factory,
        edited=[*edited.named, *edited.skills, *filter(is_examples, edited.files)],
        files=edited.files | entry if edited.named or edited.files else {},
        assets={name: base64.b64encode(data).decode() for name, data in edited.assets.items()},
        libraries=sorted(imports.libraries),
        readable=[_readable(path, private) for path in settings.allow_read],
        private=sorted(map(str, private)),
        variables=[_variable(name, settings) for name in settings.allow_env],
        stand_ins=_model_variables(settings, imports),
        tools=marks.tools,
        hosts=allowed_hosts(settings),
        net=settings.allow_net or settings.no_sandbox,
        programs=settings.allow_exec or settings.no_sandbox,
        confined=not settings.no_sandbox,
        memory_mb=settings.memory_mb,
        python=settings.python,
    )
    return Project(policy, edited, marks)


def suites_own_files(settings: Settings, files_read: Sequence[tuple[str, str]]) -> list[str]:
    """What the suite's code read may hold answers, unless the agent's modules read it or an option names it."""
    if not files_read:
        return []
    modules = follow_imports(Path(settings.agent).resolve(), set(), settings.factory).sources
    agents = {Path(path).expanduser().resolve() for path in (*modules, *settings.allow_read, *settings.edit)}
    return [file for file, module in files_read if agents.isdisjoint([Path(file), Path(module).resolve()])]


def _model_variables(settings: Settings, imports: Imports) -> list[str]:
    """The variables that the code insists on or checks for, though only the broker needs their values."""
    text = "\n".join(imports.sources.values())
    keys = {*_REQUIRED_KEY.findall(text), *filter(os.environ.get, _NAMED_KEY.findall(text))}
    clients = declared_clients(Path(settings.agent), settings.factory)
    return sorted(keys.union(*(client.variables() for client in clients)))


def _readable(given: str, private: set[Path]) -> str:
    path = Path(given).expanduser()
    if not path.exists():
        raise BadInput(f"--allow-read {given}: there is no such file or folder.")
    if is_within(path.resolve(), private) or is_secret(path.resolve()):
        raise BadInput(
            f"--allow-read {given}: candidates may never read answers, keys or the run's records. "
            "To give them one variable, use --allow-env NAME."
        )
    return os.path.normpath(path.absolute())


def _variable(name: str, settings: Settings) -> str:
    if "=" in name:
        raise BadInput(f"--allow-env takes only a name. Set the variable, and give --allow-env {name.split('=')[0]}.")
    if name not in os.environ and not settings.cluster:
        raise BadInput(f"--allow-env {name}: that variable is not set.")
    return name
