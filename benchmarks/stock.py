"""The paper's layer sizes from stock AllenNLP parts, and allennlp-models' own BiMPM."""

from typing import Any

import allennlp_models.pair_classification  # noqa: F401
import torch
from allennlp.data import Vocabulary
from allennlp.models import Model
from allennlp.modules import BiMpmMatching, Seq2SeqEncoder, Seq2VecEncoder, TextFieldEmbedder
from allennlp.nn.util import get_text_field_mask
from allennlp.training.metrics import CategoricalAccuracy
from torch import Tensor, nn


class StockMatcher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.halves = nn.ModuleList(
            BiMpmMatching(100, 20, share_weights_between_directions=False, is_forward=forward)
            for forward in (True, False)
        )

    def forward(self, p: Tensor, p_mask: Tensor, q: Tensor, q_mask: Tensor) -> list[Tensor]:
        (p_forward, q_forward), (p_backward, q_backward) = (
            half(p_half, p_mask, q_half, q_mask)
            for half, p_half, q_half in zip(self.halves, p.chunk(2, 2), q.chunk(2, 2), strict=True)
        )
        return [torch.cat(p_forward + p_backward, 2), torch.cat(q_forward + q_backward, 2)]


@Model.register("stock_bimpm")
class StockBimpm(Model):
    default_predictor = "textual_entailment"

    def __init__(
        self,
        vocab: Vocabulary,
        embedder: TextFieldEmbedder,
        encoder: Seq2SeqEncoder,
        aggregator: Seq2VecEncoder,
    ) -> None:
        super().__init__(vocab)
        self.embedder, self.encoder, self.aggregator = embedder, encoder, aggregator
        self.matcher = StockMatcher()
        self.dropout = nn.Dropout(0.1)
        self.head = nn.Sequential(nn.Linear(400, 200), nn.Tanh(), self.dropout, nn.Linear(200, 2))
        self.accuracy = CategoricalAccuracy()

    def forward(self, premise: Any, hypothesis: Any, label: Any = None) -> dict[str, Tensor]:
        masks = get_text_field_mask(premise), get_text_field_mask(hypothesis)
        p, q = (
            self.dropout(self.encoder(self.dropout(self.embedder(text)), mask))
            for text, mask in zip((premise, hypothesis), masks, strict=True)
        )
        matched = zip(self.matcher(p, masks[0], q, masks[1]), masks, strict=True)
        vectors = [self.aggregator(self.dropout(features), mask) for features, mask in matched]
        logits = self.head(self.dropout(torch.cat(vectors, 1)))
        output = {"probabilities": logits.softmax(1)}
        if label is not None:
            output["loss"] = nn.functional.cross_entropy(logits, label)
            self.accuracy(logits, label)
        return output

    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        return {"accuracy": self.accuracy.get_metric(reset)}


def _lstm(width: int, hidden: int, bidirectional: bool = True, **rest: Any) -> dict:
    sizes = {"input_size": width, "hidden_size": hidden}
    return {"type": "lstm", **sizes, "bidirectional": bidirectional, **rest}


def _embedder(both_ways: bool) -> dict:
    characters = {"embedding": {"embedding_dim": 20}, "encoder": _lstm(20, 50, both_ways)}
    return {
        "token_embedders": {
            "tokens": {"embedding_dim": 300, "trainable": False},
            "token_characters": {"type": "character_encoding", **characters},
        }
    }


def _large_model() -> dict:
    model = {
        "type": "bimpm",
        "text_field_embedder": _embedder(both_ways=True),
        "matcher_word": {"hidden_dim": 400, "num_perspectives": 10, "with_full_match": False},
        "aggregator": _lstm(264, 100, num_layers=2, dropout=0.1),
        "classifier_feedforward": {
            "input_dim": 400,
            "num_layers": 2,
            "hidden_dims": [200, 2],
            "activations": ["relu", "linear"],
        },
    }
    for layer in (1, 2):
        model[f"encoder{layer}"] = _lstm(400, 200)
        for way in ("forward", "backward"):
            settings = {"hidden_dim": 200, "num_perspectives": 10, "is_forward": way == "forward"}
            model[f"matcher_{way}{layer}"] = settings
    return model


def stock_config(
    train_file: str, batch_size: int, large: bool = False, cuda_device: int = -1
) -> dict:
    paper_model = {
        "type": "stock_bimpm",
        "embedder": _embedder(both_ways=False),
        "encoder": _lstm(350, 100),
        "aggregator": _lstm(2 * BiMpmMatching(is_forward=True).get_output_dim(), 100),
    }
    characters = {"type": "characters", "min_padding_length": 1}
    return {
        "dataset_reader": {
            "type": "quora_paraphrase",
            "token_indexers": {"tokens": {"type": "single_id"}, "token_characters": characters},
        },
        "train_data_path": train_file,
        "data_loader": {"batch_sampler": {"type": "bucket", "batch_size": batch_size}},
        "model": _large_model() if large else paper_model,
        "trainer": {"optimizer": "adam", "num_epochs": 1, "cuda_device": cuda_device},
    }
