"""Reads a Harbor task folder, and refuses one that would not run as its author meant."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, PositiveFloat, ValidationError

from nooa_tasks.suite import SuiteError
from nooa_tasks.wording import first_fault

# Benchmarks mark their files so that they can be kept out of training data. The mark is not for the agent.
CANARY = re.compile(r"\A(?:\s*(?:<!--|#).*canary.*\n)+", re.IGNORECASE)

Network = Literal["public", "no-network"]


class Phase(BaseModel):
    user: str | int | None = None
    env: dict[str, str] = {}
    network_mode: Network | None = None


class Verifier(Phase):
    timeout_sec: PositiveFloat = 600
    environment_mode: Literal["shared"] = "shared"
    environment: Any = None


class Environment(BaseModel):
    docker_image: str | None = None
    build_timeout_sec: PositiveFloat = 600
    os: Literal["linux"] = "linux"
    cpus: PositiveFloat | None = None
    memory_mb: int | None = None
    memory: str = "4G"  # older tasks' spelling, and the cap for a task that states none
    workdir: str | None = None
    env: dict[str, str] = {}
    network_mode: Network | None = None
    allow_internet: bool = True  # older tasks' spelling
    gpus: int | None = None
    healthcheck: Any = None
    mcp_servers: Any = None

    @property
    def network(self) -> Network:
        return self.network_mode or ("public" if self.allow_internet else "no-network")


class Config(BaseModel):
    """The part of task.toml that decides how a task runs."""

    agent: Phase = Phase()
    verifier: Verifier = Verifier()
    environment: Environment = Environment()
    steps: Any = None


@dataclass(frozen=True)
class TaskFolder:
    path: Path
    instruction: str
    config: Config

    @classmethod
    def read(cls, path: Path) -> "TaskFolder":
        config = _config(path / "task.toml")
        if feature := _unsupported(path, config):
            raise SuiteError(f"{path} needs {feature}, which nooa-opt does not provide. Move it out of the suite.")
        folder = cls(path, CANARY.sub("", _text(path / "instruction.md")).strip(), config)
        if not folder.instruction:
            raise SuiteError(f"{path / 'instruction.md'} is empty.")
        verifier = path / "tests" / "test.sh"
        script = _text(verifier, newline="")
        if "\r\n" in script:
            raise SuiteError(f"{verifier} has Windows line ends, which bash cannot run. Save it with LF.")
        if not folder.needs_container and "VERIFIER_LOGS" not in script:
            raise SuiteError(f"The task has no Dockerfile or image, so {verifier} must write to $VERIFIER_LOGS.")
        return folder

    @property
    def needs_container(self) -> bool:
        return bool(self.config.environment.docker_image) or (self.path / "environment" / "Dockerfile").is_file()


def _text(file: Path, newline: str | None = None) -> str:
    try:
        with file.open(encoding="utf-8-sig", newline=newline) as opened:
            return opened.read()
    except FileNotFoundError:
        raise SuiteError(f"{file} is missing. Every Harbor task needs it.") from None
    except UnicodeDecodeError:
        raise SuiteError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def _config(file: Path) -> Config:
    try:
        return Config.model_validate(tomllib.loads(_text(file)))
    except tomllib.TOMLDecodeError as error:
        raise SuiteError(f"{file} is not valid TOML: {error}") from error
    except ValidationError as error:
        raise SuiteError(f"{file}: {first_fault(error)}") from error


def _unsupported(path: Path, config: Config) -> str | None:
    environment, verifier = config.environment, config.verifier
    phase_networks = {config.agent.network_mode, verifier.network_mode}
    variables = [*environment.env.values(), *verifier.env.values()]
    needs = {
        "several steps": config.steps,
        "Docker Compose": (path / "environment" / "docker-compose.yaml").exists(),
        "a GPU": environment.gpus,
        "a health check": environment.healthcheck,
        "MCP servers": environment.mcp_servers,
        "a separate container for its verifier": verifier.environment,
        "a network that changes by phase": phase_networks - {None, environment.network},
        "the host's environment variables": any("${" in value for value in variables),
    }
    return next((feature for feature, needed in needs.items() if needed), None)
