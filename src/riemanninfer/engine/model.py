"""A transformers model, made ready for the engine."""

import copy
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import cached_file
from transformers.utils.logging import disable_progress_bar

from riemanninfer.engine import attention, kernels, layers
from riemanninfer.engine.batch import Batch
from riemanninfer.engine.calibration import CALIBRATION_TEXT
from riemanninfer.engine.checkpoint import Checkpoint, ModelConfig
from riemanninfer.engine.hardware import keep_freed_memory
from riemanninfer.engine.steps import step_cutter
from riemanninfer.engine.tokenization import Tokenization
from riemanninfer.errors import InputError


class _LastLayerReached(Exception):
    """Leaves a forward pass whose remaining blocks nobody reads."""


def _dtype(precision: str) -> torch.dtype:
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def _is_as_stored(network: Any, checkpoint: Checkpoint) -> bool:
    """Whether loading in the configuration's type rounded nothing: no wider tensor, and no constant such as Gemma's."""
    folder = Path(str(cached_file(checkpoint.name, "config.json", revision=checkpoint.hub_revision))).parent
    stored = set()
    for path in folder.glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            stored |= {file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
    rounded = any(buffer.dtype == torch.bfloat16 for buffer in network.buffers())
    return network.dtype == torch.bfloat16 and stored == {"BF16"} and not rounded


class Model:
    """Takes `network` over and rewrites its layers. Use `borrow` for a model that must stay as it is."""

    @torch.inference_mode()
    def __init__(self, network: Any, tokenizer: Any, precision: str):
        self.network = network = layers.text_model(network).eval()
        self.shape = ModelConfig.of(network.config.to_dict())
        self.vocabulary: int = network.config.vocab_size
        self.precision = precision
        self.device: torch.device = network.device
        self.tokenizer = tokenizer
        self.tokenization = Tokenization(tokenizer)
        self.cutter = step_cutter(tokenizer, self.vocabulary)
        ends = network.generation_config.eos_token_id
        self.end_tokens = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None}
        self.lock = threading.Lock()  # one pass at a time
        self.driver: Any = None  # kept here by `Driver.of`

        base = network.base_model
        blocks = base.layers if hasattr(base, "layers") else base.h
        layers.weigh_heads(blocks, self.shape.heads)
        keep_freed_memory()
        self._prepare_layers()
        network.config.pad_token_id = None  # nothing is padded, and GPT-2 would stop the GPU to look for it
        network.set_attn_implementation(attention.NAME)
        blocks[0].register_forward_pre_hook(lambda block, inputs: self._keep(0, block, inputs, inputs[0]))
        for layer, block in enumerate(blocks, start=1):
            block.register_forward_hook(partial(self._keep, layer))

    def _prepare_layers(self) -> None:
        int8 = self.precision == "int8"
        packing = kernels.load("packing") if self.device.type == "cpu" else None
        self._share_threads = packing.share_threads if packing else lambda: None
        if int8 and not (packing and kernels.load("int8")):
            raise InputError("--precision int8 needs a CPU on which oneDNN and Numba work. On a GPU use bfloat16.")
        if packing and packing.can_pack(self.precision):
            calibration = self.tokenizer.encode(CALIBRATION_TEXT)[: self.shape.context]
            packing.pack(self.network, calibration, _dtype(self.precision), int8)
        else:
            layers.cast_parameters(self.network, _dtype(self.precision))
            layers.fuse_norms(self.network)

    @classmethod
    def load(cls, checkpoint: Checkpoint, precision: str, device: str) -> "Model":
        source = {"revision": checkpoint.hub_revision, "trust_remote_code": False}
        disable_progress_bar()
        try:
            tokenizer = AutoTokenizer.from_pretrained(checkpoint.name, **source)
            read = partial(AutoModelForCausalLM.from_pretrained, checkpoint.name, **source)
            network: Any = read(dtype="auto" if device == "cpu" else _dtype(precision))
            if network.dtype != _dtype(precision) and not _is_as_stored(network, checkpoint):
                del network
                network = read(dtype=_dtype(precision))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the model {checkpoint.name}: {error}") from error
        return cls(network.to(device), tokenizer, precision)

    @classmethod
    def borrow(cls, network: Any, tokenizer: Any, precision: str) -> "Model":
        """Works on a copy of the modules that shares the weights."""
        return cls(copy.deepcopy(network, {id(p): p for p in network.parameters()}), tokenizer, precision)

    @property
    def cache_dtype(self) -> torch.dtype:
        if self.precision == "float32":
            return torch.float32
        return torch.float16 if self.device.type == "cpu" else torch.bfloat16

    def logits(self, batch: Batch, tokens: Tensor, rows: Tensor | None = None) -> Tensor:
        """Runs a batch, fills in its features, and returns the logits of `rows`, or of all."""
        return self._forward(batch, tokens, None, 0 if rows is None else rows)

    def read(self, batch: Batch, tokens: Tensor, depth: int) -> None:
        """Runs a batch only as far as the layer `depth`."""
        with suppress(_LastLayerReached):
            self._forward(batch, tokens, depth, 0)

    def _forward(self, batch: Batch, tokens: Tensor, depth: int | None, kept: Tensor | int) -> Tensor:
        self._share_threads()
        self._states = batch.states
        self._depth = depth
        positions = batch.rows.positions[None].long()
        try:
            output = self.network(
                tokens[None], position_ids=positions, logits_to_keep=kept, use_cache=False, batch=batch
            )
        finally:
            self._states = {}  # they are views of an engine's buffer, which must be free to go
        return output.logits[0]

    def _keep(self, layer: int, _: Any, inputs: Any, states: Tensor) -> None:
        if layer in self._states:
            self._states[layer].copy_(states[0])
        if layer == self._depth:
            raise _LastLayerReached
