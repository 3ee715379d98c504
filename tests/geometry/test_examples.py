"""Runs the Python of docs/geometry.md on a store that `extract` made."""

import inspect
import pkgutil
import re
import sys
import threading
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from riemanninfer import flows, geometry
from riemanninfer.errors import InputError
from riemanninfer.storage.analysis import survey_layers
from riemanninfer.storage.atlas import atlas_job, build_layers, commit_atlas
from riemanninfer.storage.tokens import read_tokens

PAGE = Path(__file__).parents[2] / "docs" / "geometry.md"
TIDE = "The tide went out before dawn and left the boats leaning on the mud."


def sums(number):
    return "".join(f"Crate {n} holds {n * number} melons, and {n + number} are ripe today.\n" for n in range(2, 7))


@pytest.fixture(scope="module")
def store(tmp_path_factory, random_network, tokenizer, write_rows):
    folder = tmp_path_factory.mktemp("examples")
    random_network(num_hidden_layers=12).save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    rows = [*({"id": f"sums{n}", "text": sums(n)} for n in range(8)), {"id": "tide", "text": TIDE}]
    data = str(write_rows(folder / "texts.jsonl", rows))
    settings = dict(model=folder / "model", workspace=folder / "workspace", layers="0,12", attention_maps=True)
    return flows.extract(data, **settings)["store"]


@pytest.fixture(scope="module")
def ran(store, tmp_path_factory):
    """The examples' variables, and the code that they and the stages of `analyze` ran."""
    called = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code))
    threading.setprofile(sys.getprofile())
    try:
        job = atlas_job(store, str(tmp_path_factory.mktemp("atlas")))
        build_layers(job, job.layers)
        survey_layers(job, [12], homology=1)
        variables = {"STORE": store, "ATLAS": commit_atlas(job)}
        for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
            exec(example, variables)
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    return variables, called


def test_the_examples_give_what_they_say(ran, tokenizer):
    found, _ = ran
    assert found["lengths"].shape == (found["steps"] - 2,)
    assert_allclose(found["arrival"], found["end"], atol=1e-4)
    assert found["walked"] == pytest.approx(found["distance"], rel=1e-3)
    assert len(found["states"]) == len(tokenizer(TIDE).input_ids)
    assert_allclose(found["heads"].sum(axis=-1), 1, rtol=1e-5)
    assert not np.triu(found["heads"], 1).any()
    assert np.linalg.eigvalsh(found["indefinite"])[0] < 0 < np.linalg.eigvalsh(found["blended"])[0]


def test_every_public_function_is_reached_from_a_store(ran):
    _, called = ran
    modules = [
        import_module(module.name) for module in pkgutil.iter_modules(geometry.__path__, f"{geometry.__name__}.")
    ]
    unreached = [
        f"{module.__name__}.{name}"
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_") and function.__code__ not in called
    ]
    assert unreached == []


def test_an_unknown_text_or_layer_is_named(store):
    with pytest.raises(InputError, match="no record with the id 'flood'"):
        read_tokens(store, "flood", 12)
    with pytest.raises(InputError, match=r"holds layers \[0, 12\], and not \[5\]"):
        read_tokens(store, "tide", 5)
