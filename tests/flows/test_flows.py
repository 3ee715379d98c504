"""The real flows, through Prefect, Dask, Zarr and MLflow."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import xarray
from mlflow import MlflowClient
from transformers import AutoModelForCausalLM

from riemanninfer import flows
from riemanninfer.storage import open_traces

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("workspace")


@pytest.fixture(scope="module")
def options(workspace, small_model_name):
    return dict(model=small_model_name, samples=4, max_new_tokens=48, workspace=workspace, layers="0,15,22")


@pytest.fixture(scope="module")
def first(options):
    return flows.run(EXAMPLES / "problems.jsonl", limit=4, **options)


def logged(workspace, summary):
    client = MlflowClient(f"sqlite:///{workspace}/mlflow.db")
    return client.get_run(summary["run_id"]), {file.path for file in client.list_artifacts(summary["run_id"])}


def test_a_run_answers_grades_stores_and_logs(first, workspace):
    results = pd.read_parquet(first["results"])
    assert list(results.columns[:6]) == ["id", "method", "answer", "correct", "confidence", "tokens"]
    assert results.id.unique().tolist() == ["pencils", "plums", "shelves", "stickers"]
    assert results.groupby("method").correct.mean().to_dict() == first["accuracy"]
    assert {"majority", "riemann", "riemann-path", "linear"} <= first["accuracy"].keys()
    assert first["tokens"] == {"computed": results[results.method == "majority"].tokens.sum(), "reused": 0}
    assert 0 < first["seconds"]["geometry"] + first["seconds"]["model"] < first["seconds"]["total"]
    assert open_traces(first["store"]).sizes["chain"] == 16

    run, artifacts = logged(workspace, first)
    assert run.info.status == "FINISHED"
    assert run.data.metrics["accuracy/riemann"] == first["accuracy"]["riemann"]
    assert (run.data.params["precision"], len(run.data.params["revision"])) == ("float32", 40)
    assert run.inputs.dataset_inputs[0].dataset.digest == run.data.params["fingerprint"]
    assert {"results.parquet", "report.html"} <= artifacts
    assert (
        len(MlflowClient(f"sqlite:///{workspace}/mlflow.db").get_metric_history(run.info.run_id, "seconds/total")) == 1
    )


def test_a_rerun_computes_nothing_and_a_longer_file_only_its_new_rows(first, options):
    again = flows.run(EXAMPLES / "problems.jsonl", limit=4, **options)
    assert again["tokens"] == {"computed": 0, "reused": first["tokens"]["computed"]}
    assert pd.read_parquet(again["results"]).equals(pd.read_parquet(first["results"]))

    assert flows.dry_run("run", EXAMPLES / "problems.jsonl", **options)["estimate"]["to_compute"] == 2
    longer = flows.run(EXAMPLES / "problems.jsonl", **options)
    votes = pd.read_parquet(longer["results"]).query("method == 'majority'")
    assert longer["tokens"] == {"computed": votes.tokens[4:].sum(), "reused": first["tokens"]["computed"]}
    assert open_traces(longer["store"]).sizes["chain"] == 24


def test_analyze_sets_right_against_wrong_chains(first, workspace):
    summary = flows.analyze(first["store"], workspace=workspace, layers="15,22")
    analysis = xarray.open_zarr(summary["analysis"], consolidated=False)
    assert set(analysis.chains.values) == {"all", "right", "wrong"}
    assert analysis.points.sel(chains="right").values.tolist() == analysis.points.sel(chains="wrong").values.tolist()
    assert 1 < summary["layers"]["15"]["intrinsic_dimension"] < 50
    assert "layers.png" in logged(workspace, summary)[1]


def test_a_fitted_metric_is_used_on_the_stored_chains(options, write_rows, tmp_path):
    def sums(n):
        wrong = f"Hmm, I am not sure, maybe the bananas know.\nThe answer is {n + 30}."
        right = f"Adding the two gives {n} + 2 = {n + 2}.\nThe answer is {n + 2}."
        return {"question": f"What is {n} + 2?", "answer": n + 2, "candidates": [wrong, right]}

    data = write_rows(tmp_path / "sums.jsonl", map(sums, range(15)))
    fitted = flows.fit(data, tmp_path / "sums.metric", **options)
    assert (fitted["cross_validated"]["majority"], fitted["cross_validated"]["riemann"]) == (0, 1)
    used = flows.run(data, metric=fitted["metric"], **options)
    assert (used["tokens"]["computed"], used["accuracy"]["riemann"]) == (0, 1)
    assert "15 of these questions overlap" in used["notices"][0]


def test_extract_stores_eager_states_and_names_what_it_refuses(tiny_model_folder, tokenizer, write_rows, tmp_path):
    texts = {"007": "Rain fell all night. By morning the ford was gone.", "long": "word " * 2000, "ü": "短い文。"}
    data = write_rows(tmp_path / "texts.jsonl", [{"id": name, "text": text} for name, text in texts.items()])
    summary = flows.extract(data, model=tiny_model_folder, layers="0,3", attention_maps=True, workspace=tmp_path / "w")
    assert [failure["id"] for failure in summary["failures"]] == ["long"]
    assert logged(tmp_path / "w", summary)[0].info.status == "FAILED"
    assert (tmp_path / "w/prefect.db").exists()

    traces = open_traces(summary["store"])
    network = AutoModelForCausalLM.from_pretrained(tiny_model_folder)
    network.config.tie_last_hidden_states = False
    assert traces.hidden_states.dims == ("layer", "token", "feature")
    for name in ("007", "ü"):
        own, tokens = traces.isel(token=(traces.record == name).values), tokenizer.encode(texts[name])
        states = torch.cat(network(torch.tensor([tokens]), output_hidden_states=True).hidden_states).detach()
        assert own.token_id.values.tolist() == tokens
        np.testing.assert_allclose(own.hidden_states, states[[0, 3]], atol=1e-3)
    np.testing.assert_allclose(traces.attention.sel(layer=3).sum("pair"), traces.sizes["token"], rtol=1e-4)
