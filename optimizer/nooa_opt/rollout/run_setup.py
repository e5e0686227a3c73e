"""Checks the user's agent, suite and models, and sets up all that rollouts need. Nothing is spent here."""

import hashlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from nooa.common.redact import redact
from nooa.local import MOST_AT_ONCE
from nooa_opt.broker.models import Models, choose_models
from nooa_opt.collector import collector_paused
from nooa_opt.errors import BadInput
from nooa_opt.rollout.agent_file import read_agent, refuse_secrets
from nooa_opt.rollout.readable import readable_files
from nooa_opt.rollout.sandbox.grants import suites_own_files
from nooa_opt.rollout.sandbox.secrets import secrets_in
from nooa_opt.rollout.workers import Job, Workers
from nooa_opt.settings import Settings
from nooa_opt.shipped import Holdings, granted_examples
from nooa_tasks import Live, Signature, Suite, Task
from nooa_tasks.binding.fit import bind
from nooa_tasks.groups import grouped_by
from nooa_tasks.identity import digest_of, scorer_code_digest
from nooa_tasks.loading.catalogue import load_suite, with_scorer
from nooa_tasks.packing import pack, samples
from nooa_tasks.scorers.matching import COMPARISONS
from nooa_tasks.splits import split, split_identity
from nooa_tasks.wording import listed

DEFAULT_CONCURRENCY = 8
FEWEST_TASKS = 2  # on each side: one task cannot both show a fault and be evidence that it was fixed


@dataclass(frozen=True)
class RunSetup:
    settings: Settings
    source: str
    suite: Suite
    entry: Signature
    search_tasks: list[Task]
    test_tasks: list[Task]
    models: Models
    workers: Workers
    files: Mapping[str, str] = field(default_factory=dict)  # the seed's, as in `Candidate.files`
    has_recipes: bool = True  # whether the agent's runtime has `nooa.recipes`
    held: frozenset[str] = frozenset()  # tasks whose answers the seed's examples hold

    def editable(self, path: str) -> bool:
        """Whether a rewrite may write this path: the entry file, one of `files`, or a new one in an edited folder."""
        return self.workers.edited.allows(path)

    @cached_property
    def readable(self) -> Mapping[str, str]:
        """The agent's other modules, skills and prompt files, which a reflector may read but not edit."""
        workers = self.workers
        texts = readable_files(workers.policy, workers.edited, workers.mask, self.source)
        return {
            name: redact(text, self._keys) if secrets_in(name, text, self._keys) else text
            for name, text in texts.items()
        }

    @property
    def _keys(self) -> list[str | None]:
        return [*(route.get("api_key") for route in self.models.routes.values()), *self.workers.edited.keys]

    @property
    def concurrency(self) -> int:
        return self.settings.concurrency or (MOST_AT_ONCE if self.models.embedded else DEFAULT_CONCURRENCY)

    @cached_property
    def suite_digest(self) -> str:
        """Changes with the tasks or the choice of scorer, but not with the order of rows."""
        with collector_paused():
            return digest_of(self.suite)

    @property
    def identity(self) -> dict[str, str]:
        """What must stay the same for a run's scores to compare, and so for it to be resumed."""
        edited = self.workers.edited
        editable = {str(edited.project / name) for name in edited.files}
        modules = {name: text for name, (file, text) in self.workers.policy.modules.items() if file not in editable}
        return {
            "agent": _digest(self.source),
            **{f"agent's module {name}.py": _digest(text) for name, text in modules.items()},
            **{f"agent's file {name}": _digest(text) for name, text in self.files.items()},
            **{f"agent's file {name}": _digest(data) for name, data in self.workers.policy.assets.items()},
            **({"factory": self.workers.policy.factory} if self.workers.policy.factory else {}),
            **({"stand-ins": " ".join(sorted(self.settings.stand_in))} if self.settings.stand_in else {}),
            "suite": self.suite_digest,
            "models": self.models.identity,
            "entry": self.entry.name,
            "holdout": str(self.settings.holdout),
            "seed": str(self.settings.seed),
            **self._split_identity(),
        }

    def _split_identity(self) -> dict[str, str]:
        drawn, settings = [*self.search_tasks, *self.test_tasks], self.settings
        if len(drawn) == len(self.suite.tasks) and not any(task.group for task in drawn):
            return {}  # No group can have moved a task, which spares drawing the split again.
        return split_identity(self.suite.tasks, self.search_tasks, settings.holdout, settings.seed)

    @cached_property
    def scorer_digest(self) -> str:
        """Changes with the code of a scorer of the user's own. See `Runner.first_rescored`."""
        return scorer_code_digest(self.suite)

    @property
    def notes(self) -> list[str]:
        """What the user should know of how the suite was read."""
        chosen = getattr(self.suite.scorer, "func", None)
        notes = [f"Scorer: {name}. {known.__doc__}" for name, known in COMPARISONS.items() if known is chosen]
        tasks = self.suite.tasks
        calls = [turn for task in tasks for turn in task.turns or [task]]
        if unfilled := [name for name in self.entry.parameters if not any(name in call.inputs for call in calls)]:
            notes.append(f"No task has a value for {listed(unfilled)}, so {self.entry.name} uses its default.")
        searched = len(self.search_tasks)
        unsealed = sum(task.split != "test" for task in tasks)
        if unsealed < len(tasks) and searched < unsealed:
            notes.append(f"{unsealed - searched:,} search tasks are related to a test task, and are left out.")
        notes += [f"{name} {why}, so it is not editable." for name, why in self.workers.edited.skipped.items()]
        return [*self.suite.remarks, *notes]

    def warnings(self, *, searching: bool) -> list[str]:
        """What the user must hear before all else."""
        settings = self.settings
        reach = "every host" if self.workers.policy.net else ", ".join(settings.allow_host)
        if not reach:
            return []
        marked = ", ".join(key.rpartition(":")[2] for key in self.workers.policy.tools)
        if searching:
            advice = "If a tool has side effects, use --record-tool or --stand-in."
            risk = "A search runs each task many times, and so repeats its tools' calls"
            risk += f", except those of {marked}." if marked else f". {advice}"
        else:
            risk = "Its tools' calls are real, unless they have a --stand-in."
        return [f"The agent can reach {reach}. {risk}"]

    def without_held_tasks(self) -> "RunSetup":
        """The agent can look up the answer to a task that its examples hold, so such a task shows nothing."""
        elsewhere = granted_examples(self.source, self.settings.allow_read)
        if not (held := Holdings(self.suite.tasks).of(self.files, elsewhere)):
            return self
        tasks, searched, sealed = (
            [task for task in some if task.must_pass or task.id not in held]
            for some in (self.suite.tasks, self.search_tasks, self.test_tasks)
        )
        left_out = (
            f"{len(self.suite.tasks) - len(tasks):,} tasks are left out, as the agent's examples hold their answers."
        )
        if not tasks:
            raise BadInput(f"All {left_out} Add new tasks to {self.suite.name}.")
        suite = replace(self.suite, tasks=tasks, remarks=(*self.suite.remarks, left_out))
        return replace(self, suite=suite, search_tasks=searched, test_tasks=sealed, held=held)

    def require_fit_to_search(self) -> None:
        for path, text in {self.settings.agent: self.source, **self.files}.items():
            refuse_secrets(path, text, self._keys)
        name, searched, sealed = self.suite.name, len(self.search_tasks), len(self.test_tasks)
        if searched < FEWEST_TASKS or (self.settings.holdout and sealed < FEWEST_TASKS):
            fixed = any(task.split == "test" for task in self.suite.tasks)
            advice = "Add tasks to each split." if fixed else "Add tasks with other inputs, or change --holdout."
            counts = f"{searched} tasks to search on and {sealed} to test on"
            raise BadInput(f"{name} gives {counts}, and each needs at least {FEWEST_TASKS}. {advice}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


async def _try_live_inputs(suite: Suite, workers: Workers, models: Models) -> None:
    """An input that cannot be built would otherwise look like an agent that always crashes."""
    for task, name in samples(suite.tasks, Live):
        job = Job("", "", pack({"value": task.inputs[name]}), models.allowed[0], bare=True)
        if error := (await workers.run(job, {}, lambda: 0.0)).error:
            raise BadInput(f"{suite.name}, {task.where}: {name!r} cannot be built in a worker:\n{error}")


@asynccontextmanager
async def open_setup(settings: Settings) -> AsyncIterator[RunSetup]:
    source = read_agent(settings.agent)
    with collector_paused():
        suite = load_suite(settings.suite, expected=settings.expected, data_dir=settings.data_dir)
    suite = with_scorer(grouped_by(suite, settings.group), settings.scorer, settings.rubric, settings.judge)
    suite = replace(suite, private_paths=(*suite.private_paths, *suites_own_files(settings, suite.files_read)))
    comparison = settings.scorer if settings.scorer in COMPARISONS else None
    async with Workers(settings, suite.private_paths) as workers:
        description = await workers.describe(source)
        with collector_paused():
            suite, entry = bind(suite, description.methods, settings.entry, comparison)
            search_tasks, test_tasks = split(suite.tasks, settings.holdout, settings.seed)
        models = choose_models(settings, description.models)
        await _try_live_inputs(suite, workers, models)
        await models.warm_up()
        setup = RunSetup(settings, source, suite, entry, search_tasks, test_tasks, models, workers)
        yield replace(setup, files=workers.edited.files, has_recipes=description.has_recipes)
