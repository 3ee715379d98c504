"""The CUDA path, as far as it can be checked with no GPU."""

import os
import subprocess
import sys

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from riemanninfer.engine.chain import Chain
from riemanninfer.engine.decode_step import DecodeStep
from riemanninfer.engine.engine import Engine
from riemanninfer.engine.limits import Limits
from riemanninfer.engine.model import Model
from riemanninfer.engine.recorder import Capture

triton = pytest.importorskip("triton")
from riemanninfer.engine.kernels import triton_attention, triton_backend  # noqa: E402

# Triton chooses between compiling and interpreting when it is imported, so the interpreter needs its own process.
INTERPRETING = os.environ.get("TRITON_INTERPRET") == "1"


def test_the_kernel_gives_eager_numbers(architecture, compare, text):
    if not INTERPRETING:
        this_test = f"{__file__}::test_the_kernel_gives_eager_numbers"
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", this_test]
        done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
        assert "1 passed" in done.stdout, done.stdout
        return
    # Siblings that share a page, of which the first ends early, under a window and a soft cap and without a window.
    network = architecture("gemma2", num_hidden_layers=2, layer_types=["sliding_attention", "full_attention"])
    chains = [Chain(text[:20], 20, limit, 1.0, str(limit)) for limit in (21, 24, 25)] + [Chain(text[:42], 19)]
    compare(network, chains=chains, tokens=False, burst=3, backend=triton_backend)


class Launches:
    """Stands in for a kernel, and keeps the arguments of each launch."""

    def __init__(self, kernel):
        self.kernel = kernel
        self.calls = []

    def __getitem__(self, grid):
        return lambda *arguments, **options: self.calls.append((arguments, options))


@pytest.fixture
def launches(monkeypatch):
    stand_ins = {name: Launches(getattr(triton_attention, name)) for name in ("_attend", "_store_kv")}
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(triton_attention, name, stand_in)
    return list(stand_ins.values())


def decode(network, tokenizer, precision):
    """Reads a prompt and takes one step, whose numbers mean nothing without the kernels."""
    model = Model.borrow(network, tokenizer, precision)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Model, "cache_dtype", getattr(torch, precision))
        engine = Engine(model, Capture((0, 1), all_attention=True), Limits(64, 4, 16), backend=triton_backend)
    engine.add([Chain(list(range(20)), 20, 30, 0.7, stream) for stream in "ab"])
    engine.step()


@pytest.mark.parametrize(
    ("capability", "precision", "kind"),
    [(80, "float32", "gemma2"), (90, "bfloat16", "qwen3"), (90, "bfloat16", "mistral")],
)
def test_every_launch_compiles(capability, precision, kind, launches, architecture, tokenizer, monkeypatch, tmp_path):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource
    from triton.runtime.jit import mangle_type

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    layer_type = "sliding_attention" if kind == "gemma2" else "full_attention"
    decode(architecture(kind, num_hidden_layers=1, layer_types=[layer_type]), tokenizer, precision)
    for launch in launches:
        assert launch.calls
        for arguments, options in launch.calls:
            given = list(zip(launch.kernel.params, arguments, strict=True))
            signature = {param.name: "constexpr" if param.is_constexpr else mangle_type(v) for param, v in given}
            source = ASTSource(launch.kernel, signature, {param.name: v for param, v in given if param.is_constexpr})
            compiled = triton.compile(source, GPUTarget("cuda", capability, 32), options)
            assert compiled.asm["cubin"]
            assert compiled.metadata.shared <= 99 * 1024  # what the smallest of these GPUs gives a block


class NoHostFunctions(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        assert function.__name__ not in ("tolist", "numpy", "cpu", "tensor", "as_tensor", "from_numpy")
        return function(*arguments, **keywords or {})


class NoValuesRead(TorchDispatchMode):
    """Fails on an operation whose result or shape the host would have to wait for."""

    count = 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        self.count += 1
        if operation.overloadpacket in (torch.ops.aten.index, torch.ops.aten.index_put_):
            assert all(index is None or index.dtype != torch.bool for index in arguments[1])
        else:
            assert not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags), (
                operation
            )
        return operation(*arguments, **keywords or {})


@pytest.mark.parametrize("kind", ["gemma3_text", "gpt2", "granite", "llama", "olmo2", "qwen3", "smollm3"])
def test_the_host_reads_nothing_inside_a_step(kind, launches, architecture, tokenizer, monkeypatch):
    step = DecodeStep.__call__
    watched = NoValuesRead()

    def guarded(self, state):
        with NoHostFunctions(), watched:
            return step(self, state)

    monkeypatch.setattr("riemanninfer.engine.kernels.load", lambda name: None)  # the layers that a GPU gets
    monkeypatch.setattr(DecodeStep, "__call__", guarded)
    decode(architecture(kind), tokenizer, "float32")
    assert watched.count > 100
