"""All that decides a record's traces, apart from the model: what a store must key them by."""

from typing import Any

from riemanninfer.problems.problem import Problem, Text
from riemanninfer.sampling import sums
from riemanninfer.sampling.prompts import conversation
from riemanninfer.settings import Settings

# Raise it when the same record and settings give other traces: other random numbers, steps, closings or rounding.
VERSION = 2

TEXT_SETTINGS = frozenset({"precision", "attention_maps", "truncate", "pool"})
QUESTION_SETTINGS = frozenset(
    {
        "precision", "attention_maps", "truncate", "token_states", "samples", "max_new_tokens", "temperature", "top_p",
        "seed", "thinking", "greedy", "adaptive", "refine", "endpoint", "endpoint_model",
    }
)  # fmt: skip


def content(record: Problem | Text, settings: Settings) -> Any:
    """What the model is shown, as JSON. A record's id, gold answer and other columns change nothing."""
    if isinstance(record, Text):
        return record.messages or record.text
    shown = [conversation(record, settings), record.kind, record.candidates]
    return [*shown, "sums corrected"] if sums.are_corrected(record, settings) else shown
