"""Every layer's token states and each head's entropy and sink mass, to disk: against TransformerLens and nnsight.

    python benchmarks/extraction.py MODEL [--texts N] [--sentences N] [--peer-python PYTHON]

The peers get length-sorted batches, compute no logits, reduce attention layer by layer and write plain NumPy files.
They pin other versions of transformers, so they may live in an environment of their own. Loading is not timed.
"""

import argparse
import sys
import tempfile

import numpy as np
import torch
from workload import contend, question, report, timed

BATCH_TOKENS = 1024


def corpus(texts, sentences):
    return [" ".join(question(n + 100 * k) for k in range(sentences + n % 2)) for n in range(texts)]


def riemanninfer(name, folder):
    from riemanninfer.engine.checkpoint import find_checkpoint
    from riemanninfer.engine.model import Model
    from riemanninfer.problems.problem import Text
    from riemanninfer.sampling.jobs import trace_as_completed
    from riemanninfer.settings import Settings
    from riemanninfer.storage.rolling import RollingWriter

    model = Model.load(find_checkpoint(name), "float32", "cpu")

    def extract(texts):
        records = [Text("", text) for text in texts]
        with RollingWriter(folder, {"layers": model.shape.select(None)}, "benchmark") as writer:
            for number, traces in trace_as_completed(model, records, Settings(), None):
                writer.add(str(number), str(number), traces)

    return extract


def _statistics(weights):
    return torch.stack([torch.special.entr(weights).sum(-1), weights[..., 0]])


def _batched(tokenizer, folder, run):
    tokenizer.padding_side = "right"

    def extract(texts):
        texts = sorted(texts, key=len)
        size = max(1, BATCH_TOKENS // len(tokenizer.encode(texts[-1])))
        for start in range(0, len(texts), size):
            with torch.no_grad():
                arrays = run(tokenizer(texts[start : start + size], padding=True, return_tensors="pt")["input_ids"])
            np.savez(f"{folder}/{start}.npz", *(array.numpy() for array in arrays))

    return extract


def transformer_lens(name, folder):
    from transformer_lens.model_bridge import TransformerBridge

    model = TransformerBridge.boot_transformers(name, device="cpu", dtype=torch.float32)

    def run(tokens):
        kept = []
        hooks = [("blocks.0.hook_in", lambda states, hook: kept.append(states))]
        for block in range(model.cfg.n_layers):
            hooks.append((f"blocks.{block}.hook_out", lambda states, hook: kept.append(states)))
            hooks.append((f"blocks.{block}.attn.hook_pattern", lambda weights, hook: kept.append(_statistics(weights))))
        model.run_with_hooks(tokens, fwd_hooks=hooks, stop_at_layer=model.cfg.n_layers)
        assert len(kept) == len(hooks)
        return kept

    return _batched(model.tokenizer, folder, run)


def nnsight(name, folder):
    from nnsight import LanguageModel, save

    model = LanguageModel(name, dtype=torch.float32, attn_implementation="eager", device_map="cpu", dispatch=True)

    def run(tokens):
        with model.trace(tokens, use_cache=False) as tracer:
            kept = save([model.model.embed_tokens.output])
            for block in model.model.layers:
                kept.append(_statistics(block.self_attn.output[1]))
                kept.append(block.output)
            tracer.stop()
        return kept

    return _batched(model.tokenizer, folder, run)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--texts", type=int, default=32)
    parser.add_argument("--sentences", type=int, default=1)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--contenders", default="riemanninfer,transformer_lens,nnsight")
    parser.add_argument("--alone", help=argparse.SUPPRESS)
    options = parser.parse_args()
    texts = corpus(options.texts, options.sentences)
    if options.alone:
        with tempfile.TemporaryDirectory() as folder:
            extract = globals()[options.alone](options.model, folder)
            return report(seconds=timed(lambda: extract(texts), lambda: extract(["To warm up."])))

    from transformers import AutoTokenizer

    tokens = sum(map(len, AutoTokenizer.from_pretrained(options.model)(texts)["input_ids"]))
    for name in options.contenders.split(","):
        python = sys.executable if name == "riemanninfer" else options.peer_python
        found = contend(__file__, *sys.argv[1:], "--alone", name, python=python)
        print(
            f"{name} | {tokens} tokens | {tokens / found['seconds']:.0f} tokens/s | {found['peak_mb']:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
