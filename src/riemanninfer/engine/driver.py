"""Runs many jobs on one engine at once."""

from collections.abc import Callable, Generator, Iterable, Iterator

from riemanninfer.engine.chain import Chain
from riemanninfer.engine.scheduler import Engine
from riemanninfer.errors import InputError
from riemanninfer.trace import Trace

# A job adds chains to the engine and yields them. It is resumed when they have all ended, and returns its traces.
Job = Generator[list[Chain], None, list[Trace]]


def drive(
    engine: Engine, jobs: Iterable[Job], on_pass: Callable[[int, int], None]
) -> Iterator[list[Trace] | Exception]:
    """In the jobs' order, the traces of each or the reason why it alone failed.

    After each pass, `on_pass` gets the numbers of jobs that have ended and of tokens computed.
    """
    pending, following = enumerate(jobs), 0
    owners: dict[Chain, tuple[int, Job, set[Chain]]] = {}
    results: dict[int, list[Trace] | Exception] = {}

    def resume(number: int, job: Job) -> None:
        try:
            awaited = set(next(job))
        except StopIteration as done:
            results[number] = done.value
        except (InputError, FloatingPointError) as error:
            results[number] = error
        else:
            owners.update(dict.fromkeys(awaited, (number, job, awaited)))

    while True:
        while engine.has_room and (entry := next(pending, None)):
            resume(*entry)
        for chain in engine.step():
            number, job, awaited = owners.pop(chain)
            awaited.remove(chain)
            if not awaited:
                resume(number, job)
        on_pass(following + len(results), engine.rows_computed)
        while following in results:
            yield results.pop(following)
            following += 1
        if not owners and engine.has_room and entry is None:
            return
