"""Prefect's tasks. They all run in the flow's process, so a worker needs no way to Prefect's API."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from typing import Any, ParamSpec, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def stage(name: str) -> Callable[[Callable[Arguments, Result]], Task[Arguments, Result]]:
    """The store lets a run resume, and retries its own calls, so Prefect caches, keeps and retries nothing."""
    return task(name=name, cache_policy=NO_CACHE, persist_result=False, retries=0)


@cache
def _calling(name: str) -> Task[..., Any]:
    @stage(name)
    def call(work: Callable[[], None]) -> None:
        work()

    return call


def submit(name: str, work: Callable[[], Any]) -> tuple[Future[Any], Callable[[], Any]]:
    """Calls `work` on a thread, as a task run within the stage that is running.

    Returns a future to wait for, and a function that then gives the result, once. Prefect holds on to what a task is
    given and returns, so it is shown neither.
    """
    waiting = [work]
    results = []
    future: Any = _calling(name).submit(lambda: results.append(waiting.pop()()))

    def result() -> Any:
        future.result()
        return results.pop()

    return future.wrapped_future, result
