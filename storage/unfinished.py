"""The tokens of questions that take longer than a commit does, each in a small file until its traces are committed."""

import json
from contextlib import suppress

from riemanninfer.sampling.unfinished import Unfinished
from riemanninfer.storage import files
from riemanninfer.storage.cache_key import CacheKey

FOLDER = "unfinished"


class UnfinishedStore:
    """For one task. `records` has each of its `keys` that has not ended."""

    def __init__(self, cache_key: CacheKey, keys: list[str]):
        self._folder = f"{cache_key.settings.workspace}/{FOLDER}/{cache_key.name}"
        self._stored = {name.removesuffix(".json") for name in files.names(self._folder)}.intersection(keys)
        self.records = {key: self._read(key) for key in keys}

    def _address(self, key: str) -> str:
        return f"{self._folder}/{key}.json"

    def _read(self, key: str) -> Unfinished:
        if key in self._stored:
            with suppress(FileNotFoundError, json.JSONDecodeError):  # another run finished it, or the power was cut
                return Unfinished(json.loads(files.read(self._address(key))))
        return Unfinished()

    def save(self, older_than: float) -> None:
        """Most questions end within `older_than` seconds, and cost no file."""
        for key, record in list(self.records.items()):
            if record.seconds > older_than:
                files.write(self._address(key), json.dumps(record.written()).encode())
                self._stored.add(key)

    def drop(self, keys: list[str]) -> None:
        for key in self._stored.intersection(keys):
            files.remove(self._address(key))
