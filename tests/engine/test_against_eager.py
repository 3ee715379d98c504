"""The engine gives eager transformers' numbers, for every architecture that it accepts."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from riemanninfer.engine import kernels, torch_attention
from riemanninfer.engine.chain import Chain
from riemanninfer.engine.checkpoint import ARCHITECTURES, find_checkpoint
from riemanninfer.engine.kernels.widening import WideningLinear
from riemanninfer.engine.model import Model
from riemanninfer.errors import InputError


@pytest.mark.parametrize("backend", [None, torch_attention], ids=["compiled", "plain"])
@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_architecture(kind, backend, architecture, compare):
    compare(architecture(kind), backend=backend)


def test_attention_maps(architecture, compare):
    compare(architecture("mistral"), maps=True)


@pytest.mark.parametrize("group", [1, 3, 4, 5, 7])
def test_heads_that_share_keys(group, random_network, compare):
    compare(random_network(num_attention_heads=2 * group, num_key_value_heads=2, head_dim=16, hidden_size=32 * group))


def test_head_width_that_fills_no_whole_vector(random_network, compare):
    compare(random_network(head_dim=24))


@pytest.mark.parametrize("burst", [1, 8])
def test_steps_are_pooled_while_decoding(burst, random_network, compare, text):
    chains = [Chain(text[:40], 40, 40 + length, 2.0, str(length)) for length in (150, 9, 75, 66)]
    compare(random_network(), chains=chains, tokens=False, burst=burst)
    assert len(chains[0].step_spans) > 3


def test_plain_torch_takes_over_from_kernels_that_do_not_load(random_network, compare, tokenizer, monkeypatch):
    def fail(name):
        raise ImportError("a private interface has gone")

    monkeypatch.setattr(kernels, "import_module", fail)
    monkeypatch.setattr(kernels, "load", kernels.load.__wrapped__)
    network = random_network()
    model = Model.borrow(network, tokenizer, "float32")
    compare(network, model)
    assert type(model.network.lm_head) is torch.nn.Linear
    with pytest.raises(InputError, match="int8 needs"):
        Model.borrow(network, tokenizer, "int8")


@pytest.fixture
def compare_loaded(compare):
    def run(name):
        network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, attn_implementation="eager")
        compare(network, model := Model.load(find_checkpoint(str(name)), "float32", "cpu"))
        return model

    return run


def test_trained_model(small_model_name, compare_loaded):
    assert isinstance(compare_loaded(small_model_name).network.lm_head, WideningLinear)


@pytest.mark.parametrize("kind", ["gemma3", "gpt2", "phi", "qwen2", "qwen3_moe"])
def test_a_checkpoint_in_bfloat16_gives_float32_numbers(kind, architecture, tokenizer, compare_loaded, tmp_path):
    # Gemma scales its embeddings by the root of this width, which bfloat16 cannot hold.
    architecture(kind, hidden_size=96).bfloat16().save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    compare_loaded(tmp_path)


def test_weights_wider_than_their_configuration_says_are_not_rounded(
    random_network, tokenizer, compare_loaded, tmp_path
):
    (network := random_network()).save_pretrained(tmp_path)
    network.config.dtype = torch.bfloat16
    network.config.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    compare_loaded(tmp_path)


@pytest.mark.parametrize(("inputs", "outputs"), [(32, 4), (960, 324), (2592, 132)])
def test_a_widened_product_is_exact_for_any_number_of_rows(inputs, outputs):
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(inputs, outputs).bfloat16().requires_grad_(False), torch.randn(13, inputs)
    whole = WideningLinear(layer)(rows)
    torch.testing.assert_close(whole, torch.nn.functional.linear(rows, layer.weight.float(), layer.bias.float()))
    assert all(torch.equal(WideningLinear(layer)(rows[first:]), whole[first:]) for first in range(14))
