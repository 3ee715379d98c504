import threading
from types import SimpleNamespace

import pytest

from riemanninfer.engine.chain import Chain
from riemanninfer.engine.checkpoint import Checkpoint
from riemanninfer.settings import Settings
from riemanninfer.storage import rolling
from riemanninfer.storage.cache_key import CacheKey
from riemanninfer.storage.catalogue import shards_below
from riemanninfer.storage.rolling import RollingWriter, committed_keys
from riemanninfer.storage.shard import ShardWriter
from riemanninfer.storage.unfinished import UnfinishedStore
from riemanninfer.storage.upkeep import clean


def keys_by_shard(folder):
    return [entry.marker.keys for entry in shards_below(str(folder)) if entry.state == "complete"]


def test_shards_are_committed_by_time_and_when_work_is_interrupted(tmp_path, make_trace, monkeypatch):
    with pytest.raises(KeyboardInterrupt), RollingWriter(str(tmp_path), {}, "task") as writer:
        writer.add("a", "a", [make_trace("1")])
        writer.add("b", "b", [make_trace("2")])
        with monkeypatch.context() as later:
            later.setattr(rolling, "SECONDS_A_SHARD", 0)
            writer.tick()
            writer.tick()
        writer.add("c", "c", [make_trace("3")])
        raise KeyboardInterrupt
    assert keys_by_shard(tmp_path) == [["a", "b"], ["c"]]
    assert committed_keys(str(tmp_path), "task") == {"a", "b", "c"}
    assert committed_keys(str(tmp_path), "another") == set()


def test_the_model_goes_on_while_storage_is_slow(tmp_path, make_trace, monkeypatch):
    answering = threading.Event()
    add = ShardWriter.add
    monkeypatch.setattr(ShardWriter, "add", lambda *arguments: answering.wait(60) and add(*arguments))
    with RollingWriter(str(tmp_path), {}, "task") as writer:
        for key in "ab":
            writer.add(key, key, [make_trace("1")])
        answering.set()
    assert keys_by_shard(tmp_path) == [["a", "b"]]


def test_a_shard_that_lacks_part_of_a_record_gets_no_marker(tmp_path, make_trace):
    with pytest.raises(ValueError), RollingWriter(str(tmp_path), {}, "task") as writer:
        writer.add("a", "a", [make_trace("1"), make_trace("2", ending="unheard of")])
    assert keys_by_shard(tmp_path) == []


def test_long_questions_are_saved_until_they_are_committed(tmp_path, make_trace, monkeypatch):
    checkpoint = Checkpoint("model", "revision", SimpleNamespace(select=lambda _: ()), "never")
    cache_key = CacheKey("chains", checkpoint, Settings(workspace=tmp_path))
    monkeypatch.setattr(rolling, "SECONDS_A_SHARD", 0)

    def saved():
        records = UnfinishedStore(cache_key, ["a", "b", "waiting"]).records
        return {key: record.written()[""]["tokens"] for key, record in records.items() if record.written()}

    unfinished = UnfinishedStore(cache_key, ["a", "b", "waiting"])
    with RollingWriter(str(tmp_path / "store"), {}, "task", unfinished):
        unfinished.records["a"].resume([Chain([1, 2, 3], 1)])
        unfinished.records["b"].resume([Chain([1, 4], 1)])
    assert saved() == {"a": [2, 3], "b": [4]}

    unfinished = UnfinishedStore(cache_key, ["a", "b"])
    with RollingWriter(str(tmp_path / "store"), {}, "task", unfinished) as writer:
        del unfinished.records["a"]
        writer.add("a", "a", [make_trace("1")])
    assert saved() == {"b": [4]}
    clean(str(tmp_path), older_than_hours=0)
    assert saved() == {}
