"""Prefect takes seconds to migrate a new database, so a copy of the first empty one starts each later workspace."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path


def _copy(source: Path, target: Path) -> None:
    with suppress(OSError, sqlite3.Error):  # the cache may be read-only, and all works without it
        target.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(source)) as given, closing(sqlite3.connect(target)) as copied:
            given.backup(copied)


@contextmanager
def from_template(database: Path) -> Iterator[None]:
    """Around a server's start, under the database's lock, and before any client knows of it."""
    template = user_cache_path("riemanninfer") / f"prefect-{version('prefect')}.db"
    is_new = not database.exists()
    is_known = template.exists() and template.stat().st_size > 0
    if is_new and is_known:
        _copy(template, database)
    yield
    if is_new and not is_known:
        _copy(database, template)
