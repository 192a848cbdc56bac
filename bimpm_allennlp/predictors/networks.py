"""Chooses how a torch model predicts: through the runtime's kernels if it can, or else itself."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Optional

import numpy as np
import torch
from allennlp.nn.util import move_to_device

from bimpm_allennlp.data.indexer import index_sentences
from bimpm_allennlp.data.readers.pair_reader import PairReader
from bimpm_allennlp.models.bimpm import BiMPM
from bimpm_allennlp.models.ensemble import Ensemble
from bimpm_allennlp.models.from_cosine import BiMPMFromCosine
from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_allennlp.modules.backend.choice import kernels_are_on
from bimpm_allennlp.translation.layers import UntranslatableError
from bimpm_allennlp.translation.models import Translator
from bimpm_runtime.encoded import Encoded
from bimpm_runtime.layers.part import Part
from bimpm_runtime.network import KernelNetwork, Network
from bimpm_runtime.pairs import Words

logger = logging.getLogger(__name__)


class TorchNetwork(Network):
    def __init__(self, model: PairClassifier, reader: PairReader, batch_size: int) -> None:
        self.model, self._indexers = model, reader.token_indexers
        self.num_labels, self.batch_size = len(model.labels), batch_size

    @torch.no_grad()
    def encode(self, texts: Sequence[Words]) -> Encoded:
        indexed = index_sentences(texts, self._indexers, self.model.vocab)
        return self.model.encode(move_to_device(indexed, self._device()))

    @torch.no_grad()
    def compare(self, premises: Encoded, hypotheses: Encoded) -> np.ndarray:
        as_tensor = partial(torch.as_tensor, device=self._device())  # They may have been stored.
        logits = self.model.compare(premises.map(as_tensor), hypotheses.map(as_tensor))
        return logits.float().cpu().numpy()

    @property
    def encodes_with_a_transformer(self) -> bool:  # type: ignore[override]
        members = getattr(self.model, "members", [self.model])
        return all(isinstance(x, BiMPM) and holds_a_transformer(x.embedder) for x in members)

    def directions_of(self, states: Encoded) -> Optional[np.ndarray]:
        model = self.model
        if isinstance(model, Ensemble):
            model, states = model.members[0], states.layers[0]
        if not isinstance(model, BiMPMFromCosine):
            return None
        return torch.as_tensor(states.layers[-1]).cpu().numpy()

    def _device(self) -> torch.device:
        return next(self.model.parameters()).device


class Twin:
    """A model's translation, made when it is first needed, and again if the model has changed."""

    def __init__(self, model: PairClassifier, reader: PairReader) -> None:
        self._model, self._reader = model, reader
        self._modules: list[Any] = []
        self._samples: list[Any] = []  # views of the weights
        self._known: tuple[Any, Optional[Part]] = None, None

    def __reduce__(self) -> tuple:
        return type(self), (self._model, self._reader)

    def network(self) -> Optional[KernelNetwork]:
        if not kernels_are_on():
            return None
        state, part = self._known
        if state != self._state():
            self._modules = list(self._model.modules())
            trained = (x for x in self._model.parameters() if x.requires_grad)
            self._samples = [x.detach().flatten()[-16:].numpy() for x in trained if _suits(x)]
            self._known = self._state(), (part := self._translated())
        return None if part is None else KernelNetwork(part, torch.get_num_threads())

    def _state(self) -> list:
        """It changes when a weight is set or moved, or a layer is replaced, patched or watched."""
        # A fused optimizer counts no versions, so a few of the numbers are watched too.
        state: list = [b"".join(self._samples)]
        for attributes in map(vars, self._modules):
            state += _is_busy(attributes), len(attributes), *attributes["_modules"].values()
            for weights in attributes["_parameters"].values():
                if weights is not None:
                    state += weights.is_inference() or weights._version, weights.data_ptr()
        return state

    def _translated(self) -> Optional[Part]:
        is_busy = any(_is_busy(vars(x)) or _is_patched(x) for x in self._modules)
        if is_busy or not all(map(_suits, self._model.parameters())):
            return None
        try:
            return Translator(self._reader).model(self._model)
        except UntranslatableError as error:
            logger.info("The runtime has no twin of %s, so torch predicts.", error)
            return None


def holds_a_transformer(module: torch.nn.Module) -> bool:
    return any(hasattr(part, "get_input_embeddings") for part in module.modules())


def _suits(weights: torch.Tensor) -> bool:
    return weights.device.type == "cpu" and weights.dtype == torch.float32


def _is_busy(attributes: Mapping[str, Any]) -> bool:
    """Whether a layer has dropout on, or something expects to see it run."""
    is_watched = attributes["_forward_hooks"] or attributes["_forward_pre_hooks"]
    return bool(attributes["training"] or is_watched)


def _is_patched(module: torch.nn.Module) -> bool:
    """Whether one of its methods has been replaced on this instance."""
    return any(callable(getattr(type(module), name, None)) for name in vars(module))
