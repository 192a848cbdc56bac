"""The peer that people deploy: a MiniLM cross-encoder, fused and in 8 bits, in ONNX Runtime."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from more_itertools import chunked
from onnx import TensorProto
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from transformers import AutoModelForSequenceClassification, AutoTokenizer

NAME = "cross-encoder/ms-marco-MiniLM-L6-v2"
_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
Pairs = Sequence[tuple[str, str]]


class CrossEncoder:
    def __init__(self, folder: Path) -> None:
        tokenizer = AutoTokenizer.from_pretrained(NAME)
        self._tokenizer, self._threads = tokenizer.backend_tokenizer, torch.get_num_threads()
        example = tokenizer([("a pair", "of texts")] * 2, return_tensors="pt")
        graph = _in_8_bits(tuple(example[name] for name in _INPUTS), folder)
        self._sessions = {count: _session(graph, count) for count in {1, self._threads}}

    def in_bulk(self) -> dict[str, Callable[[Pairs], object]]:
        """Each way to set it up, for a race to choose among."""
        return {
            f"sorted batches of {size}{', a thread each' * apart}": partial(
                self._score, size, apart
            )
            for size in (4, 8, 16, 32)
            for apart in (False, True)
        }

    def singly(self) -> dict[str, Callable[[Pairs], object]]:
        def work(session: onnxruntime.InferenceSession, pairs: Pairs) -> None:
            for pair in pairs:
                _run(session, [self._tokenizer.encode(*pair)])

        return {f"on {n} threads": partial(work, x) for n, x in self._sessions.items()}

    def _score(self, size: int, apart: bool, pairs: Pairs) -> list:
        batches = chunked(sorted(self._tokenizer.encode_batch(list(pairs)), key=len), size)
        if not apart:
            return [_run(self._sessions[self._threads], batch) for batch in batches]
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(partial(_run, self._sessions[1]), batches))


def _in_8_bits(example: tuple, folder: Path) -> Path:
    """By ONNX Runtime's own tools, which know the graphs of torch's older exporter best."""
    model = AutoModelForSequenceClassification.from_pretrained(NAME, attn_implementation="eager")
    plain, fused, rounded = (folder / f"peer_{x}.onnx" for x in ("plain", "fused", "rounded"))
    axes = {name: {0: "batch", 1: "pieces"} for name in _INPUTS}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model.eval(), example, plain, input_names=_INPUTS, dynamic_axes=axes, dynamo=False
        )
    optimized = optimize_model(str(plain), "bert")
    if optimized.get_fused_operator_statistics()["Attention"] != model.config.num_hidden_layers:
        raise RuntimeError("the peer's attention was not fused, so it would not be at its best")
    optimized.save_model_to_file(str(fused))
    quantize_dynamic(fused, rounded, extra_options={"DefaultTensorType": TensorProto.FLOAT})
    return rounded


def _session(graph: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Between its runs, its idle threads must not take a core from the other side.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options)


def _run(session: onnxruntime.InferenceSession, batch: list) -> np.ndarray:
    arrays = np.zeros((3, len(batch), max(map(len, batch))), np.int64)
    for row, x in enumerate(batch):
        arrays[:, row, : len(x)] = x.ids, x.attention_mask, x.type_ids
    return session.run(None, dict(zip(_INPUTS, arrays, strict=True)))[0]
