"""Writes traces as they come, beside the model's thread, and commits often enough that a kill loses little."""

import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from distributed.system import MEMORY_LIMIT

from riemanninfer.storage import files
from riemanninfer.storage.shard import MARKER, ShardWriter, read_marker
from riemanninfer.storage.unfinished import UnfinishedStore
from riemanninfer.trace import Trace

# A shard is some thirty objects however little it holds, so this also bounds how many a worker makes.
SECONDS_A_SHARD = float(os.environ.get("RIEMANNINFER_COMMIT_SECONDS", 60))
_BACKLOG_BYTES = min(4 << 30, MEMORY_LIMIT // 16)


def committed_keys(store: str, label: str) -> set[str]:
    """What earlier attempts at the task with this label left."""
    markers = [name for name in files.names(store) if name.endswith(f"{label}.zarr{MARKER}")]
    return {key for name in markers for key in read_marker(f"{store}/{name.removesuffix(MARKER)}").keys}


def _size(trace: Trace) -> int:
    features = [trace.steps, *([trace.tokens] if trace.tokens else [])]
    return sum(each.states.nbytes + each.heads.nbytes for each in features) + getattr(trace.maps, "nbytes", 0)


class RollingWriter:
    """A context manager. Whatever ends the block, added records are committed and `unfinished` ones are saved."""

    def __init__(self, store: str, description: dict[str, Any], label: str, unfinished: UnfinishedStore | None = None):
        self._store = store
        self._unfinished = unfinished
        self._keys: list[str] = []  # in the open shard
        self._description = description
        self._label = label
        self._thread = ThreadPoolExecutor(1, "shard-writer")
        self._backlog: deque[tuple[Future[None], int]] = deque()
        self._backlog_bytes = 0
        self._shard: ShardWriter | None = None
        self._committed = self._saved = time.monotonic()
        self._broken = False

    def __enter__(self) -> "RollingWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self._commit()
        self._save()
        self._thread.shutdown()
        self._collect()

    def add(self, key: str, record: str, traces: Sequence[Trace]) -> None:
        """Returns at once, unless storage has fallen far behind."""
        self._shard = self._shard or ShardWriter(self._store, self._description, self._label)
        self._queue(sum(map(_size, traces)), self._shard.add, key, record, traces)
        self._keys.append(key)
        self.tick()

    def tick(self) -> None:
        """Commits if it is time, and raises the writing thread's error if it has had one."""
        if time.monotonic() - self._committed >= SECONDS_A_SHARD:
            self._commit()
        if time.monotonic() - self._saved >= SECONDS_A_SHARD:
            self._save()
        self._collect()

    def _collect(self) -> None:
        while self._backlog and (self._backlog[0][0].done() or self._backlog_bytes > _BACKLOG_BYTES):
            writing, size = self._backlog.popleft()
            self._backlog_bytes -= size
            writing.result()

    def _commit(self) -> None:
        if self._shard:
            self._queue(0, self._shard.commit)
            if self._unfinished:
                self._queue(0, self._unfinished.drop, self._keys)
            self._shard = None
            self._keys = []
            self._committed = time.monotonic()

    def _save(self) -> None:
        if self._unfinished:
            self._queue(0, self._unfinished.save, SECONDS_A_SHARD / 2)
        self._saved = time.monotonic()

    def _queue(self, size: int, step: Callable[..., Any], *arguments: Any) -> None:
        self._backlog.append((self._thread.submit(self._unless_broken, step, *arguments), size))
        self._backlog_bytes += size

    def _unless_broken(self, step: Callable[..., Any], *arguments: Any) -> None:
        """A shard that lacks part of a record must never get its marker."""
        if not self._broken:
            self._broken = True
            step(*arguments)
            self._broken = False
