"""What the engine does for each kind of record."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from riemanninfer.engine.driver import Driver, Job
from riemanninfer.engine.engine import Engine
from riemanninfer.engine.model import Model
from riemanninfer.engine.recorder import Capture
from riemanninfer.errors import InputError
from riemanninfer.planning.planner import Planner
from riemanninfer.problems.problem import Problem, Text
from riemanninfer.sampling import steering
from riemanninfer.sampling.endpoint import Completion, Replies, sample_endpoint
from riemanninfer.sampling.prompts import conversation
from riemanninfer.sampling.reading import GivenSolution, read_solutions, read_text
from riemanninfer.sampling.sampler import Sampler
from riemanninfer.sampling.unfinished import Unfinished
from riemanninfer.settings import Settings
from riemanninfer.trace import Trace

_Reply = list[Completion] | Exception


def driver_for(model: Model, settings: Settings, texts: bool = False, share: float = 1.0) -> Driver:
    """`share` is how much of the free memory is this model's."""
    layers = model.shape.select(settings.layers)
    capture = Capture(layers, texts or settings.token_states, settings.attention_maps, all_attention=not texts)
    return Driver.of(model, capture, settings.top_p or 1.0, share)


def job_for(
    engine: Engine,
    record: Problem | Text,
    settings: Settings,
    planner: Planner | None,
    reply: _Reply | None = None,
    unfinished: Unfinished | None = None,
) -> Job:
    """`planner` steers adaptive sampling and refinement. `reply` is an endpoint's, to be read."""
    if isinstance(record, Text):
        return (yield from read_text(engine, record, settings))
    if isinstance(reply, Exception):
        raise InputError(str(reply))
    given = [GivenSolution(text) for text in record.candidates]
    given += [GivenSolution(completion.text, completion.cut, completion.tokens) for completion in reply or ()]
    if given:
        return (yield from read_solutions(engine, record, settings, given))
    sampler = Sampler(engine, record, settings, unfinished)
    return (yield from steering.answer(sampler, planner and planner.suited_to(record)))


def trace_as_completed(
    model: Model,
    records: Sequence[Problem | Text],
    settings: Settings,
    planner: Planner | None,
    share: float = 1.0,
    on_pass: Callable[[int, int], None] = lambda ended, tokens: None,
    replies: Replies | None = None,
    unfinished: Callable[[int], Unfinished | None] = lambda index: None,
) -> Iterator[tuple[int, list[Trace] | Exception]]:
    """As each record ends, its index, and its traces or why it has none. Threads that call this share one batch."""
    served = _ask_endpoint(records, settings, replies) if settings.endpoint else {}
    driver = driver_for(model, settings, any(isinstance(record, Text) for record in records), share)
    jobs = (
        job_for(driver.engine, record, settings, planner, served.get(i), unfinished(i))
        for i, record in enumerate(records)
    )
    return driver.as_completed(jobs, on_pass)


def trace_records(*arguments: Any, **keywords: Any) -> Iterator[list[Trace] | Exception]:
    """`trace_as_completed`, in the records' order."""
    early = {}
    following = 0
    for index, traces in trace_as_completed(*arguments, **keywords):
        early[index] = traces
        while following in early:
            yield early.pop(following)
            following += 1


def _ask_endpoint(records: Sequence[Problem | Text], settings: Settings, replies: Replies | None) -> dict[int, _Reply]:
    assert settings.endpoint and settings.endpoint_model
    asked = {i: record for i, record in enumerate(records) if isinstance(record, Problem) and not record.candidates}
    served = sample_endpoint(
        [conversation(problem, settings) for problem in asked.values()],
        url=settings.endpoint,
        model=settings.endpoint_model,
        replies=replies,
        **settings.model_dump(include={"samples", "temperature", "top_p", "max_new_tokens", "seed"}),
    )
    return dict(zip(asked, served, strict=True))
