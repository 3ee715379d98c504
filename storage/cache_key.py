"""Identity: everything that decides a record's traces, and so whether stored ones can be used again."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Literal

from riemanninfer.engine.checkpoint import Checkpoint
from riemanninfer.errors import InputError
from riemanninfer.problems.problem import Problem, Text
from riemanninfer.sampling import identity
from riemanninfer.settings import Settings

FORMAT_VERSION = 1
DIGEST_LENGTH = 24
Work = Literal["chains", "texts"]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]


def check_version(version: int, address: str) -> None:
    if version != FORMAT_VERSION:
        raise InputError(f"{address} has format version {version}; this release reads {FORMAT_VERSION}. Upgrade.")


@dataclass(frozen=True)
class CacheKey:
    """`settings` has every default resolved. `guide` names the planner that steers sampling."""

    work: Work
    checkpoint: Checkpoint
    settings: Settings
    guide: str | None = None

    @property
    def layers(self) -> tuple[int, ...]:
        return self.checkpoint.shape.select(self.settings.layers)

    @property
    def description(self) -> dict[str, Any]:
        deciding = identity.TEXT_SETTINGS if self.work == "texts" else identity.QUESTION_SETTINGS
        return {
            "format_version": FORMAT_VERSION,
            "capture_version": identity.VERSION,
            "work": self.work,
            "model": self.checkpoint.name,
            "revision": self.checkpoint.revision,
            "layers": list(self.layers),
            "guide": self.guide,
            **self.settings.model_dump(include={*deciding}),
        }

    @property
    def name(self) -> str:
        return digest(self.description)

    @property
    def folder(self) -> str:
        return f"{self.settings.workspace}/stores/{self.name}"

    def key(self, record: Problem | Text) -> str:
        return digest(identity.content(record, self.settings))
