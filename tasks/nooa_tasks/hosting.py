"""Keeps one rollout's environments, and carries out what the agent's proxies ask of them."""

import asyncio
import copy
import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from dataclasses import replace
from pickle import PicklingError
from typing import Any

from pydantic import BaseModel, ConfigDict, validate_call
from pydantic_core import to_jsonable_python

from nooa_tasks.inputs import Hosted
from nooa_tasks.services import Services, offer
from nooa_tasks.suite import Task


class _Request(BaseModel):
    input: str
    action: str
    args: list[Any]
    kwargs: dict[str, Any]


class Environments(AsyncExitStack):
    def __init__(self, task: Task, services: Services) -> None:
        super().__init__()
        self._task, self._services = task, services
        self._instances: dict[str, Any] = {}
        self._turn = asyncio.Lock()  # an environment sees one action at a time, however the agent calls it

    async def start(self) -> Task:
        """Makes the environments, and gives the task as its scorer sees it, with them among its inputs."""
        for name, recipe in self._task.inputs.items():
            if isinstance(recipe, Hosted):
                instance = self._build(recipe)
                if isinstance(instance, AbstractAsyncContextManager):
                    await self.enter_async_context(instance)
                elif isinstance(instance, AbstractContextManager):
                    self.enter_context(instance)
                self._instances[name] = instance
        return replace(self._task, inputs=self._task.inputs | self._instances)

    async def act(self, body: Any) -> dict[str, Any]:
        try:
            request = _Request.model_validate(body)
            method = self._action(request)
            async with self._turn:
                given = method(self._instances[request.input], *request.args, **request.kwargs)
                result = await given if inspect.isawaitable(given) else given
        except ValueError as error:
            return {"refused": str(error)}
        return {"result": to_jsonable_python(result, fallback=_listed)}

    def _build(self, recipe: Hosted) -> Any:
        kwargs = {name: _own_copy(value) for name, value in recipe.kwargs.items()}
        return recipe.build(*map(_own_copy, recipe.args), **kwargs, **offer(self._services, recipe.build))

    def _action(self, request: _Request) -> Callable[..., Any]:
        actions = self._task.inputs[request.input].actions if request.input in self._instances else {}
        if request.action not in actions:
            raise ValueError(f"{request.input} has no action {request.action!r}.")
        return _checking_arguments(actions[request.action])


def _own_copy(argument: Any) -> Any:
    """An environment that changed a shared argument would change the task for every later rollout."""
    try:
        return copy.deepcopy(argument)
    except (TypeError, ValueError, RuntimeError, PicklingError):  # a connection or a lock, which is there to be shared
        return argument


@functools.cache
def _checking_arguments(method: Callable[..., Any]) -> Callable[..., Any]:
    return validate_call(config=ConfigDict(arbitrary_types_allowed=True))(method)


def _listed(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"An action returned a {type(value).__name__}, which cannot be sent as JSON.")
    return value.tolist()
