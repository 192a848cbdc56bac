"""Writes a folder for `bimpm_runtime.load`, once it agrees with its archive."""

import tempfile
from pathlib import Path
from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from torch import Tensor

from bimpm_allennlp.data.indexer import WordIndexer
from bimpm_allennlp.data.pieces import PieceTokenizer
from bimpm_allennlp.data.tokenizer import WordTokenizer
from bimpm_allennlp.predictors.networks import holds_a_transformer
from bimpm_allennlp.predictors.pair_predictor import PairPredictor
from bimpm_allennlp.translation.layers import UntranslatableError
from bimpm_allennlp.translation.models import Translator
from bimpm_allennlp.translation.tracing import trace
from bimpm_runtime.exported import load, save_graph, save_layers
from bimpm_runtime.pairs import Pair

_TRACED = {"premise": "a traced pair of texts", "hypothesis": "and then its twin"}
_CHECKED = [
    ("Is the export right at a length that it was not traced with?", "Yes"),
    ("", "Zyxqvian unseen words"),
    ("A third pair", "makes the batch another size"),
    ("How do I know that it is right?", "How can I tell whether it is right?"),
]
_TOLERANCE, _TOLERANCE_IN_8_BITS = 1e-4, 0.25


def export(
    predictor: PairPredictor, output: Path, as_onnx: bool = False, in_8_bits: bool = False
) -> None:
    """As the runtime's own layers, unless `as_onnx`, or the runtime has no twin of some part."""
    if in_8_bits and not holds_a_transformer(predictor.model):
        raise ConfigurationError("this model has no transformer to round to 8 bits")
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch:
        (folder := Path(scratch, "whole")).mkdir()
        if as_onnx:
            _save_whole_graph(predictor, folder, "export-onnx takes only word vectors. Use export")
        else:
            _save_layers(predictor, folder, in_8_bits)
        _check(predictor, folder, _TOLERANCE_IN_8_BITS if in_8_bits else _TOLERANCE)
        folder.rename(output)


def _save_layers(predictor: PairPredictor, folder: Path, in_8_bits: bool) -> None:
    splitter = _splitter_of(predictor)
    translator = Translator(predictor.reader, may_trace=True, in_8_bits=in_8_bits)
    try:
        layers = translator.model(predictor.model)
    except UntranslatableError as error:
        refusal = f"a model that is not over word vectors cannot export with {error}"
        return _save_whole_graph(predictor, folder, refusal)
    save_layers(folder, layers, predictor, splitter)


def _splitter_of(predictor: PairPredictor) -> Any:
    tokenizer: Any = predictor.reader.tokenizer
    if type(tokenizer) not in (WordTokenizer, PieceTokenizer):
        raise ConfigurationError(
            f"a model whose tokenizer is a {type(tokenizer).__name__} cannot export"
        )
    return tokenizer.splitter


def _save_whole_graph(predictor: PairPredictor, folder: Path, refusal: str) -> None:
    (key, indexer), *others = predictor.reader.token_indexers.items()
    if others or not isinstance(indexer, WordIndexer):
        raise ConfigurationError(refusal)
    model, splitter, inputs = predictor.model, _splitter_of(predictor), {}
    index = indexer.word_index(model.vocab)
    for side, text in _TRACED.items():
        for name, array in index([text.split()] * 2).items():
            axes = ["batch", f"{side}_tokens", f"{side}_characters"][: array.ndim]
            inputs[f"{side}_{name}"] = torch.from_numpy(array), axes

    def logits(*tensors: Tensor) -> Tensor:
        texts: dict = {side: {key: {}} for side in _TRACED}
        for full_name, tensor in zip(inputs, tensors, strict=True):
            side, name = full_name.split("_", 1)
            texts[side][key][name] = tensor
        return model.compare(*map(model.encode, texts.values()))

    save_graph(folder, trace(model, logits, inputs, "logits"), index, predictor, splitter)


def _check(predictor: PairPredictor, folder: Path, tolerance: float) -> None:
    """Against torch, which defines the model."""
    exported = load(folder)
    theirs = exported.network.logits([exported.split_pair(Pair(*texts)) for texts in _CHECKED])
    ours = predictor.in_torch.logits([predictor.split_pair(Pair(*texts)) for texts in _CHECKED])
    gap = abs(
        predictor.decision.probabilities(ours) - exported.decision.probabilities(theirs)
    ).max()
    if not gap <= tolerance:
        raise ConfigurationError(f"the export's probabilities are {gap:.2g} from the archive's")
