"""Sampling speed against transformers and llama.cpp, side by side.

    python benchmarks/sampling.py MODEL [--questions N] [--tokens N] [--llama FOLDER_OF_BINARIES] [--device cuda]

Every contender writes exactly --tokens tokens for 8 chains of each question, and its time includes the prompts. On a
GPU everything is bfloat16. MODEL may be a config.json, for random weights. Without --llama it needs only the library.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import mean

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from workload import question, timed

from riemanninfer.engine.chain import Chain
from riemanninfer.engine.checkpoint import find_checkpoint
from riemanninfer.engine.model import Model
from riemanninfer.engine.peak import peak_rate
from riemanninfer.engine.recorder import Capture
from riemanninfer.engine.scheduler import Engine
from riemanninfer.problems.problem import Problem
from riemanninfer.problems.prompts import conversation

CHAINS, TEMPERATURE = 8, 0.7


def _config(tokens):
    return GenerationConfig(
        do_sample=True, temperature=TEMPERATURE, top_k=0, max_new_tokens=tokens, eos_token_id=-1, pad_token_id=0
    )


def generate_across(network, prompts, tokens):
    longest = max(map(len, prompts))
    ids = torch.tensor([[0] * (longest - len(p)) + p for p in prompts], device=network.device)
    mask = torch.tensor([[0] * (longest - len(p)) + [1] * len(p) for p in prompts], device=network.device)
    config = _config(tokens)
    config.num_return_sequences = CHAINS
    assert network.generate(ids, attention_mask=mask, generation_config=config).shape[1] == longest + tokens


def generate_by_question(network, prompts, tokens):
    for prompt in prompts:
        generate_across(network, [prompt], tokens)


def generate_batch(network, prompts, tokens):
    from transformers import ContinuousBatchingConfig

    # Small pages, so that it can share the prompts, and a cache that just fits.
    pages = CHAINS * sum(len(prompt) + tokens + 64 for prompt in prompts) // 16
    batching = ContinuousBatchingConfig(page_size=16, num_blocks=pages, max_batch_tokens=256)
    written = network.generate_batch([p for _ in range(CHAINS) for p in prompts], _config(tokens), batching)
    assert [len(output.generated_tokens) for output in written.values()] == [tokens] * CHAINS * len(prompts)


def ours(model, prompts, tokens, capture):
    engine = Engine(model, Capture(model.shape.select(None) if capture else ()))
    chains = [Chain(list(p), len(p), len(p) + tokens, TEMPERATURE, str(i)) for p in prompts for i in range(CHAINS)]
    for chain in chains:
        engine.add(chain)
    while engine.busy:
        engine.step()
    assert all(engine.recorder.trace(chain).spent == tokens for chain in chains)
    return engine.rows_computed


def write_gguf(network, path):
    import gguf

    config, writer = network.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names, kind = (
        gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers),
        gguf.GGMLQuantizationType.Q8_0,
    )
    for name, weight in network.named_parameters():
        name, values = names.get_name(name, try_suffixes=(".weight",)), weight.detach().numpy()
        if values.ndim == 2:
            writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
        else:
            writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp(binaries, path, prompts, shared, tokens):
    """Kind to llama.cpp: it draws no tokens, all sequences share one prompt, and it gets its better attention."""
    chains, length = CHAINS * len(prompts), len(prompts[0])
    command = [binaries / "llama-batched-bench", "-m", path, "-npp", length, "-ntg", tokens, "-npl", chains, "-pps"]
    command += ["-kvu", "-c", length + chains * (tokens + 1), "-t", torch.get_num_threads(), "--output-format", "jsonl"]
    seconds = []
    for flash in ("on", "off"):
        output = subprocess.run([*map(str, command), "-fa", flash], capture_output=True, text=True, check=True).stdout
        found = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
        seconds.append(found["t_tg"] + (shared + sum(len(prompt) - shared for prompt in prompts)) / found["speed_pp"])
    return min(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--tokenizer")
    parser.add_argument("--questions", type=int, default=4)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--llama", type=Path)
    parser.add_argument("--peers", default="generate_by_question,generate_across,generate_batch")
    options = parser.parse_args()
    precisions = ["float32", "int8"] if options.device == "cpu" else ["bfloat16"]
    dtype, tokenizer = getattr(torch, precisions[0]), AutoTokenizer.from_pretrained(options.tokenizer or options.model)
    if random_weights := options.model.endswith(".json"):
        network = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(options.model), dtype=dtype)
    else:
        network = AutoModelForCausalLM.from_pretrained(options.model, dtype=dtype)
    network.to(options.device).eval()
    problems = [Problem("", question(number)) for number in range(options.questions)]
    template = {"add_generation_prompt": True, "return_dict": False}
    prompts = {
        name: [tokenizer.apply_chat_template(conversation(p, examples=examples), **template) for p in problems]
        for name, examples in (("short", ()), ("long", None))
    }
    written = CHAINS * options.questions * options.tokens

    def show(name, contender, seconds, note=""):
        print(
            f"{name} ({len(prompts[name][0])} tokens) | {contender} | {written / seconds:.1f} tokens/s | {note}",
            flush=True,
        )

    def measure(run, *given):
        return timed(
            lambda: run(given[0], batch, options.tokens, *given[1:]), lambda: run(given[0], [[5, 6]], 2, *given[1:])
        )

    for precision in precisions:
        if random_weights:
            model = Model.borrow(network, tokenizer, precision)
        else:
            model = Model.load(find_checkpoint(options.model), precision, options.device)
        model.end_tokens, peak = set(), peak_rate(precision, options.device)
        for name, batch in prompts.items():
            limit = 2 * model.shape.parameters * ours(model, batch, options.tokens, True) / peak
            # The cost of capture is a small difference, so the two take turns: on, off, off, on.
            turns = [(capture, measure(ours, model, capture)) for capture in (True, False, False, True)]
            for capture in (True, False):
                seconds = mean(took for captured, took in turns if captured == capture)
                show(name, f"{precision}, capture {capture}", seconds, f"{limit / seconds:.0%} of {peak / 1e9:.0f} G/s")
        del model
    for peer in options.peers.split(","):
        for name, batch in prompts.items():  # noqa: B007
            show(name, peer, measure(globals()[peer], network))
    if options.llama:
        with tempfile.TemporaryDirectory() as folder:
            write_gguf(network, path := Path(folder, "model.gguf"))
            for name, batch in prompts.items():
                shared = next(i for i, column in enumerate(zip(*batch, strict=False)) if len(set(column)) > 1)
                show(name, "llama.cpp Q8_0", llama_cpp(options.llama, path, batch, shared, options.tokens))


if __name__ == "__main__":
    main()
