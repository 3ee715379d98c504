from dataclasses import replace

import numpy as np
import pytest
from safetensors import numpy as safetensors

from riemanninfer.engine.checkpoint import Checkpoint, ModelConfig, find_checkpoint
from riemanninfer.errors import InputError
from riemanninfer.planning.metric import Metric
from riemanninfer.planning.metric_file import check_replaceable, decode
from riemanninfer.planning.planner import Planner, choose_metric
from riemanninfer.problems.problem import Problem
from riemanninfer.settings import DEFAULT_MODEL, Settings
from riemanninfer.solution import solution_of

CHECKPOINT = Checkpoint("some/model", "abc", ModelConfig(2, 12, 2, 2, 6, 64, 1))
OTHER_FILES = [b"question,answer\n", b'{"question": "?"}', bytes(64), safetensors.save({"weight": np.ones(3)})]


def test_format_1_opens_whole_and_gives_the_potential_that_it_gave(format_1, old_metric, make_trace):
    values, arrays = decode(format_1)
    opened = old_metric.parameters.model_dump(mode="json")
    assert (values.pop("format_version"), values.pop("layers")) == (1, opened["attention_layers"])
    assert values.items() <= opened.items()
    np.testing.assert_equal(old_metric.arrays, arrays)
    assert Metric.from_bytes(old_metric.to_bytes(), "file").name == old_metric.name

    planner = Planner.of(CHECKPOINT, Settings(), old_metric)
    then = [[-0.03551, -0.00143], [-0.23141, -0.17103], [-0.15218, -0.07574], [-0.36029, -0.24897]]
    np.testing.assert_allclose(planner.potential(make_trace("7", 5, lean=3)), then, atol=1e-5)
    traces = [make_trace("1", 1), make_trace("1", 2), make_trace("7", 5, lean=3)]
    solution = solution_of(planner, Problem("", "How many?"), traces)
    assert (solution.answer, solution.covered, solution.calibrated) == ("7", None, False)
    assert "no atlas" in planner.notices([])[0]


def test_a_later_format_asks_for_an_upgrade(old_metric):
    later = Metric(old_metric.parameters.model_copy(update={"format_version": 3}), old_metric.arrays).to_bytes()
    with pytest.raises(InputError, match=r"format version 3.*Upgrade"):
        Metric.from_bytes(later, "file")
    check_replaceable(later, "file")


@pytest.mark.parametrize("content", OTHER_FILES)
def test_another_file_is_neither_read_as_a_metric_nor_replaced(content):
    with pytest.raises(InputError, match="not a file that"):
        choose_metric(CHECKPOINT, Settings(metric="file"), lambda _: content)
    with pytest.raises(InputError, match="will not replace"):
        check_replaceable(content, "file")


def test_a_metric_must_suit_the_model_whatever_layers_are_kept(format_1):
    metric = choose_metric(CHECKPOINT, Settings(metric="file", layers="0"), lambda _: format_1)
    assert metric.state_layers(2) == (1, 2)
    assert Metric().state_layers(32) == (16, 20, 24, 28)
    with pytest.raises(InputError, match="fitted for some/model"):
        choose_metric(replace(CHECKPOINT, revision="def"), Settings(metric="file"), lambda _: format_1)


def test_a_metric_that_lists_fewer_terms_gives_the_rest_no_weight(old_metric):
    fewer = old_metric.parameters.model_copy(update={"weights": {"potential": 2.0, "surprise": 0.5}})
    assert Planner((1, 2), Metric(fewer, old_metric.arrays)).weights.tolist() == [2, 0.5, 0, 0, 0, 0]


@pytest.mark.parametrize(
    "model", [DEFAULT_MODEL, "HuggingFaceTB/SmolLM2-360M-Instruct", "allenai/OLMo-2-0425-1B-Instruct"]
)
def test_shipped_metrics_are_used_automatically(model):
    checkpoint = find_checkpoint(model)
    metric = choose_metric(checkpoint, Settings(layers="1"), open)
    assert metric.parameters.model == model
    assert len(metric.atlas.centre) + 1 == len(metric.arrays["probe"]) == checkpoint.shape.width + 1
    assert {*metric.parameters.kinds} == {*metric.parameters.radii} == {"math", "choice", "yesno"}
    assert not choose_metric(checkpoint, Settings(metric="none"), open).fitted
    assert not choose_metric(replace(checkpoint, revision="newer"), Settings(), open).fitted


@pytest.mark.parametrize(("kind", "needs"), [("math", "needs no answers"), ("yesno", "once these yes/no questions")])
def test_with_no_metric_the_notice_gives_the_command_that_fits_one(kind, needs):
    (notice,) = Planner((1,), Metric()).notices([Problem("a", "So?", kind=kind)], "riemanninfer fit mine.csv")
    assert needs in notice
    assert notice.endswith("riemanninfer fit mine.csv")
