"""Sampling speed against transformers and llama.cpp, side by side.

    python benchmarks/sampling.py MODEL [--questions N] [--tokens N] [--llama FOLDER_OF_BINARIES] [--peers A,B]

Every contender writes exactly --tokens tokens for 8 chains of each question, after the default prompt, whose time is
included. gpu.py runs the same contenders on a GPU.
"""

import argparse
import json
import subprocess
import tempfile
from os.path import commonprefix
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from workload import question, timed

from riemanninfer.engine.chain import Chain
from riemanninfer.engine.checkpoint import find_checkpoint
from riemanninfer.engine.engine import Engine
from riemanninfer.engine.model import Model
from riemanninfer.engine.recorder import Capture
from riemanninfer.engine.tokenization import Tokenization
from riemanninfer.problems.problem import Problem
from riemanninfer.sampling.prompts import conversation
from riemanninfer.settings import Settings

CHAINS = 8
TEMPERATURE = 0.7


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


def engine_for(model, layers):
    model.end_tokens = set()
    return Engine(model, Capture(layers, all_attention=bool(layers)))


def ours(engine, prompts, tokens):
    chains = [Chain(list(p), len(p), len(p) + tokens, TEMPERATURE, str(i)) for p in prompts for i in range(CHAINS)]
    engine.add(chains)
    while engine.busy:
        for chain in engine.step():
            assert engine.trace(chain).spent == tokens
            chain.sums.clear()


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
    """Kind to llama.cpp: it draws no tokens, and all sequences have one prompt."""
    chains = CHAINS * len(prompts)
    length = len(prompts[0])
    command = [binaries / "llama-batched-bench", "-m", path, "-npp", length, "-ntg", tokens, "-npl", chains, "-pps"]
    command += [
        "-c",
        chains * (length + tokens),
        "-t",
        torch.get_num_threads(),
        "-fa",
        "on",
        "--output-format",
        "jsonl",
    ]
    output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout
    found = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    return found["t_tg"] + (shared + sum(len(prompt) - shared for prompt in prompts)) / found["speed_pp"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--questions", type=int, default=4)
    parser.add_argument("--tokens", type=int, default=256)
    parser.add_argument("--llama", type=Path)
    parser.add_argument("--peers", default="generate_by_question,generate_across,generate_batch")
    options = parser.parse_args()
    tokenization = Tokenization(AutoTokenizer.from_pretrained(options.model))
    problems = [Problem("", question(number)) for number in range(options.questions)]
    prompts = [tokenization.prompt(conversation(problem, Settings())) for problem in problems]

    def show(contender, seconds):
        print(f"{contender} | {CHAINS * len(prompts) * options.tokens / seconds:.1f} tokens/s", flush=True)

    def measure(run, subject):
        return timed(lambda: run(subject, prompts, options.tokens), lambda: run(subject, [[5, 6]], 2))

    for precision in ("float32", "int8"):
        model = Model.load(find_checkpoint(options.model), precision, "cpu")
        show(f"{precision}, capturing every layer", measure(ours, engine_for(model, model.shape.select(None))))
        del model
    network = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32).eval()
    for peer in filter(None, options.peers.split(",")):
        show(peer, measure(globals()[peer], network))
    if options.llama:
        with tempfile.TemporaryDirectory() as folder:
            write_gguf(network, path := Path(folder, "model.gguf"))
            shared = len(commonprefix(prompts))  # noqa: RUF071
            show("llama.cpp Q8_0", llama_cpp(options.llama, path, prompts, shared, options.tokens))


if __name__ == "__main__":
    main()
