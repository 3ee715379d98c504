import sqlite3
from contextlib import closing

import pytest

from riemanninfer.flows.runtime import prefect_template


def execute(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a server on a database, which then records a run. Says whether it had to migrate."""
    monkeypatch.setattr(prefect_template, "user_cache_path", lambda name: tmp_path / "cache" / name)

    def start(name):
        with prefect_template.from_template(tmp_path / name):
            migrates = not execute(tmp_path / name, "select * from sqlite_master")
            execute(tmp_path / name, "create table if not exists run (name)")
        execute(tmp_path / name, f"insert into run values ('{name}')")
        return migrates

    return start


def test_only_the_first_workspace_migrates_and_none_sees_another_s_runs(start, tmp_path):
    execute(tmp_path / "old", "create table run as select 'secret' as name")
    assert [start(name) for name in ("old", "first", "second", "old")] == [False, True, False, False]
    assert execute(tmp_path / "second", "select * from run") == [("second",)]
    assert len(execute(tmp_path / "old", "select * from run")) == 3


def test_a_cache_that_cannot_be_written_is_done_without(start, tmp_path):
    (tmp_path / "cache").touch()
    assert [start("first"), start("second")] == [True, True]
