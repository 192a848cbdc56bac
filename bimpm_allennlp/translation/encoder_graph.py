"""
A BERT-like transformer as the graph that the runtime's `Transformer` takes.

Writing it down takes a fraction of a second, so it can be done whenever a model opens. torch's
exporter takes many seconds for the same layers, and misses ONNX Runtime's fused operators.
"""

from typing import Any

import numpy as np
from torch import Tensor, nn

_KINDS = ("bert", "roberta", "xlm-roberta")
_FUSED = "com.microsoft"
# With larger weights, a sum of two products overflows 16 bits on a processor without VNNI.
_LARGEST_WEIGHT = 63
_LARGEST_GRAPH = 2 * 10**9  # bytes: protobuf cannot hold much more


def can_be_written(encoder: Any) -> bool:
    config = encoder.config
    return (
        config.model_type in _KINDS
        and config.hidden_act == "gelu"
        and config.position_embedding_type == "absolute"
        and not config.is_decoder
        and 4 * encoder.num_parameters() < _LARGEST_GRAPH
    )


class EncoderGraph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, encoder: Any, in_8_bits: bool, has_types: bool = False) -> None:
        import onnx  # Only now, because it slows every command's start.

        self._onnx, self._in_8_bits = onnx, in_8_bits
        self._graph = onnx.helper.make_graph([], "encoder", [], [])
        for name in ("ids", "lengths", *["types"] * has_types):
            self._graph.input.append(self._described(name, onnx.TensorProto.INT32))
        embeddings = encoder.embeddings
        self.words = self._node("Gather", embeddings.word_embeddings.weight, "ids")
        self.hidden_states = [self._embedded(embeddings, has_types)]
        for layer in encoder.encoder.layer:
            states = self.hidden_states[-1]
            attended = self._attended(states, layer.attention.self)
            mixed = self._added(attended, layer.attention.output, states)
            widened = self._node(
                "Gelu", self._product(mixed, layer.intermediate.dense), domain=_FUSED
            )
            self.hidden_states.append(self._added(widened, layer.output, mixed))

    def dense(self, states: str, *layers: nn.Linear) -> str:
        """Their outputs side by side, always in float32."""
        weights, bias = _joined(layers)
        return self._node("Add", self._node("MatMul", states, weights), bias)

    def side_by_side(self, *states: str) -> str:
        return self._node("Concat", *states, axis=2)

    def scores(self, pooler: nn.Linear, classifier: nn.Linear) -> str:
        first = self._node("Gather", self.hidden_states[-1], np.array(0), axis=1)
        return self.dense(self._node("Tanh", self.dense(first, pooler)), classifier)

    def finish(self, *outputs: str) -> bytes:
        helper = self._onnx.helper
        self._graph.output.extend(self._described(x, self._onnx.TensorProto.FLOAT) for x in outputs)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        model = helper.make_model(self._graph, opset_imports=versions, ir_version=8)
        return model.SerializeToString()

    def _embedded(self, embeddings: Any, has_types: bool) -> str:
        first = getattr(embeddings, "padding_idx", -1) + 1  # RoBERTa's positions start late.
        length = self._node("Shape", "ids", start=1)
        positions = embeddings.position_embeddings.weight[first:]
        positions = self._node("Slice", positions, np.array([0]), length)
        kinds = embeddings.token_type_embeddings.weight
        kinds = self._node("Gather", kinds, "types") if has_types else kinds[0]
        total = self._node("Add", self._node("Add", self.words, kinds), positions)
        return self._normalized(total, embeddings.LayerNorm)

    def _attended(self, states: str, attention: Any) -> str:
        together = self._product(states, attention.query, attention.key, attention.value)
        parts = self._nodes("Split", 3, together, axis=2)
        heads = attention.num_attention_heads
        # The mask's value must outweigh any score, which the default, -10,000, may not.
        settings = {"domain": _FUSED, "num_heads": heads, "mask_filter_value": -1e30}
        lengths = "" if self._in_8_bits else "lengths"  # In 8 bits, a text is never padded.
        return self._node("MultiHeadAttention", *parts, "", lengths, **settings)

    def _added(self, states: str, output: Any, residual: str) -> str:
        total = self._node("Add", self._product(states, output.dense), residual)
        return self._normalized(total, output.LayerNorm)

    def _normalized(self, states: str, norm: nn.LayerNorm) -> str:
        return self._node("LayerNormalization", states, norm.weight, norm.bias, epsilon=norm.eps)

    def _product(self, states: str, *layers: nn.Linear) -> str:
        if not self._in_8_bits:
            return self.dense(states, *layers)
        weights, bias = _joined(layers)
        scales = np.abs(weights).max(0).clip(min=1e-12) / np.float32(_LARGEST_WEIGHT)
        rounded = (weights / scales).round().astype(np.int8)
        return self._node("DynamicQuantizeMatMul", states, rounded, scales, "", bias, domain=_FUSED)

    def _node(self, operator: str, *inputs: Any, **settings: Any) -> str:
        return self._nodes(operator, 1, *inputs, **settings)[0]

    def _nodes(self, operator: str, count: int, *inputs: Any, **settings: Any) -> list[str]:
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        outputs = [f"{operator}_{len(self._graph.node)}_{n}" for n in range(count)]
        self._graph.node.append(self._onnx.helper.make_node(operator, names, outputs, **settings))
        return outputs

    def _constant(self, value: Tensor | np.ndarray) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else value
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def _described(self, name: str, kind: int) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, kind, None)


def _joined(layers: tuple[nn.Linear, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The weights as (inputs, outputs), and the biases."""
    weights = np.concatenate([layer.weight.detach().numpy() for layer in layers])
    return weights.T, np.concatenate([layer.bias.detach().numpy() for layer in layers])
