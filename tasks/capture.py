"""The model's stage: write or read each record's chains, and store their traces."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from distributed import get_worker

from riemanninfer.planning.planner import Planner
from riemanninfer.sampling.estimate import estimate
from riemanninfer.storage.cache_key import CacheKey
from riemanninfer.storage.rolling import RollingWriter, committed_keys
from riemanninfer.storage.unfinished import UnfinishedStore
from riemanninfer.tasks.batch import Batch
from riemanninfer.tasks.timing import Timing
from riemanninfer.tasks.worker import cancellation_check, held_model, peers

_SECONDS_BETWEEN_REPORTS = 2
_TRUSTED_SHARE = 0.6
_MOST_BY_ESTIMATE = 0.95


@dataclass(frozen=True)
class Captured:
    failures: dict[int, str]  # by position
    timing: Timing
    loading: float


def _share_done(of_estimate: float) -> float:
    """Chains can be several times as long as was estimated, so it slows down and never stops."""
    if of_estimate <= _TRUSTED_SHARE:
        return of_estimate
    return _MOST_BY_ESTIMATE - (_MOST_BY_ESTIMATE - _TRUSTED_SHARE) * _TRUSTED_SHARE / of_estimate


def _reporter(batch: Batch, cache_key: CacheKey, topic: str) -> Callable[[int, int], None]:
    """Tells the flow how many records' worth of the batch is done: until they end, their tokens stand in for them."""
    cost = estimate(batch.records, cache_key.checkpoint.shape, cache_key.settings)
    worker = get_worker()
    said = 0.0

    def report(ended: int, tokens: int) -> None:
        nonlocal said
        if time.monotonic() - said > _SECONDS_BETWEEN_REPORTS:
            share = _share_done(tokens / max(1, cost.tokens + cost.prompt_tokens))
            worker.log_event(topic, (batch.positions[0], max(ended, share * cost.records)))
            said = time.monotonic()

    return report


def capture_batch(batch: Batch, cache_key: CacheKey, store: str, planner: Planner | None, topic: str) -> Captured:
    """Goes on from where any earlier attempt at the batch stopped."""
    check_cancelled = cancellation_check()
    check_cancelled()
    timing = Timing()
    with timing.paused():
        # Late, so that the flow's process never imports torch.
        from riemanninfer.sampling.jobs import trace_as_completed
        from riemanninfer.storage.replies import ReplyStore

        model = held_model(cache_key)
    loading = timing.aside
    share = 1.0 if model.device.type == "cuda" else 1 / peers()
    report = _reporter(batch, cache_key, topic)
    done = committed_keys(store, batch.label)
    keys = [cache_key.key(record) for record in batch.records]
    left = [index for index, key in enumerate(keys) if key not in done]
    failures = {}
    unfinished = UnfinishedStore(cache_key, [keys[index] for index in left])
    with RollingWriter(store, cache_key.description, batch.label, unfinished) as writer:

        def on_pass(ended: int, tokens: int) -> None:
            check_cancelled()
            report(len(batch) - len(left) + ended, tokens)
            writer.tick()

        records = [batch.records[index] for index in left]
        replies = ReplyStore(cache_key.settings.workspace)
        traced = trace_as_completed(
            model, records, cache_key.settings, planner, share, on_pass, replies,
            lambda number: unfinished.records[keys[left[number]]],
        )  # fmt: skip
        for number, traces in traced:
            del unfinished.records[keys[left[number]]]
            if isinstance(traces, Exception):
                failures[batch.positions[left[number]]] = str(traces)
                continue
            with timing.paused():
                writer.add(keys[left[number]], records[number].id, traces)
        timing.stop()
    return Captured(failures, timing, loading)
