import os
from collections.abc import Iterator
from typing import Any, Optional

import numpy as np
import torch
from allennlp.common import JsonDict, Tqdm
from allennlp.common.checks import ConfigurationError
from allennlp.data import DatasetReader, Instance
from allennlp.data.fields import LabelField, TensorField
from allennlp.modules import TextFieldEmbedder
from allennlp.predictors import Predictor

from bimpm_allennlp.data.pairs import pair_of, to_instance
from bimpm_allennlp.data.readers.pair_reader import PairReader
from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_allennlp.predictors.explanation import Explanation, explain
from bimpm_allennlp.predictors.networks import TorchNetwork, Twin
from bimpm_runtime.decision import Decision
from bimpm_runtime.errors import InputError
from bimpm_runtime.network import Network
from bimpm_runtime.pairs import Pair, Words
from bimpm_runtime.requests import to_request
from bimpm_runtime.scorer import PairScorer


@Predictor.register("bimpm_pairs")
class PairPredictor(PairScorer, Predictor):
    """
    The runtime's verbs over any `PairClassifier`, and AllenNLP's interface to them.

    Registered as a `Predictor` named "bimpm_pairs".
    """

    progress_bar = staticmethod(Tqdm.tqdm)

    def __init__(
        self,
        model: PairClassifier,
        dataset_reader: DatasetReader,
        frozen: bool = True,
        batch_size: int = Network.batch_size,
    ) -> None:
        super().__init__(model, dataset_reader, frozen)
        self.model = model
        self.reader = _as_pair_reader(dataset_reader)
        self.columns = self.reader.columns
        self.in_torch = TorchNetwork(model, self.reader, batch_size)
        self._twin = Twin(model, self.reader)

    @classmethod
    def from_path(cls, archive_path: Any, *arguments: Any, **settings: Any) -> Any:
        predictor: Any = super().from_path(archive_path, *arguments, **settings)
        predictor.name = str(archive_path)
        return predictor

    @property
    def decision(self) -> Decision:
        return self.model.decision

    @property
    def network(self) -> Network:
        return self._twin.network() or self.in_torch

    def split(self, text: str) -> Words:
        return self.reader.splitter.split(text)

    def check_length(self, pair: Pair[Words], path: Optional[str]) -> None:
        self.reader.splitter.check_length(pair, path)

    def predict_file(self, path: str | os.PathLike) -> Iterator[JsonDict]:
        """Streams a result for each row of any file that the reader knows."""
        requests = self.reader.read_requests(str(path))
        return (answer for _, answer in self.answer_rows(requests, str(path)))

    def explain(self, premise: str, hypothesis: str) -> Explanation:
        """Which words matched which, and how much each moved the decision."""
        return explain(self, self.in_torch, self._split_request((premise, hypothesis)))

    def predict_json(self, inputs: JsonDict) -> JsonDict:
        """Takes `premise` and `hypothesis`, or `query`, `candidates` and perhaps `top_k`."""
        return self.answer(to_request(inputs, self.columns))

    def predict_batch_json(self, inputs: list[JsonDict]) -> list[JsonDict]:
        return self.predict_many(inputs)

    def predict_instance(self, instance: Instance) -> JsonDict:
        return self.predict_batch_instance([instance])[0]

    def predict_batch_instance(self, instances: list[Instance]) -> list[JsonDict]:
        return self.answer_split(self.network, list(map(pair_of, instances)))

    def predictions_to_labeled_instances(
        self, instance: Instance, outputs: dict[str, np.ndarray]
    ) -> list[Instance]:
        label: Any = TensorField(torch.tensor(float("inf")))  # toward a higher number
        if self.model.target == "classes":
            label = LabelField(str(outputs["label"]))
        return [Instance({**instance.fields, "label": label})]

    def get_interpretable_layer(self) -> torch.nn.Module:
        if sum(isinstance(part, TextFieldEmbedder) for part in self.model.modules()) != 1:
            raise ConfigurationError("saliency follows one embedder; for this model, use `explain`")
        return self.get_interpretable_text_field_embedder()

    def _json_to_instance(self, json_dict: JsonDict) -> Instance:
        return to_instance(self._split_request(json_dict)._replace(label=None, group=None))

    def _split_request(self, item: Any) -> Pair[Words]:
        if not isinstance(request := to_request(item, self.columns), Pair):
            raise InputError("expected one pair, not a query with candidates")
        return self.split_pair(request)


def _as_pair_reader(reader: Any) -> PairReader:
    """A model trained through another reader keeps that reader's tokenizer and indexers."""
    if isinstance(reader, PairReader):
        return reader
    return PairReader(reader._tokenizer, reader._token_indexers)
