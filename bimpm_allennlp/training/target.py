"""Has the reader and the model of a config agree on what the training file asks."""

import logging
from copy import deepcopy
from typing import Any, Optional

from allennlp.common import Params
from allennlp.data import DatasetReader, Tokenizer
from allennlp.models import Model

from bimpm_allennlp.configs import READERS, as_section, builds
from bimpm_allennlp.data.pieces import PieceTokenizer
from bimpm_allennlp.data.readers.pair_reader import PairReader, file_of
from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_runtime.errors import InputError

logger = logging.getLogger(__name__)
_FIXED_BY_THE_MODEL = (
    "target",
    "labels",
    "scale",
    "ranking",
    "tokenizer",
    "token_indexers",
    "must_fit",
)


def settle_target(config: dict[str, Any], earlier: Optional[dict] = None) -> dict[str, Any]:
    """Writes it into `config`, and returns it as overrides. `earlier` is a reader to follow."""
    readers = [name for name in READERS if builds(config.get(name), PairReader, DatasetReader)]
    if "dataset_reader" not in readers or not config.get("train_data_path"):
        return {}
    if earlier is None:
        named = _name_the_encoder(config)
        of_reader, of_model = _survey(config)
        of_reader |= named
    else:
        of_reader, of_model = {x: earlier[x] for x in _FIXED_BY_THE_MODEL if x in earlier}, {}
        if as_section(config["dataset_reader"]).get("target") == "matches":
            if sorted(earlier.get("labels", ())) != ["0", "1"]:
                raise InputError("a file of matches alone continues only a model of 0 and 1")
            of_reader["target"] = "matches"
    settled = {}
    for name, settings in [*((name, of_reader) for name in readers), ("model", of_model)]:
        if settings:
            config[name] = {**as_section(config[name]), **deepcopy(settings)}
            settled.update({f"{name}.{key}": value for key, value in settings.items()})
    return settled


def _name_the_encoder(config: dict[str, Any]) -> dict[str, Any]:
    """Gives the tokenizer the embedder's `model_name`, so that one override changes both."""
    tokenizer = as_section(as_section(config["dataset_reader"]).get("tokenizer"))
    if "model_name" in tokenizer or not builds(tokenizer, PieceTokenizer, Tokenizer):
        return {}
    if not (name := as_section(as_section(config["model"]).get("embedder")).get("model_name")):
        raise InputError(
            "word pieces need a model.embedder with a model_name. For a model over word vectors, "
            "start from custom_words.jsonnet"
        )
    config["dataset_reader"]["tokenizer"] = {**tokenizer, "model_name": name}
    return {"tokenizer": {**tokenizer, "model_name": name}}


def _survey(config: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    settings = Params(as_section(config["dataset_reader"])).duplicate()
    reader: Any = DatasetReader.from_params(settings)
    path, model = file_of(config["train_data_path"]), as_section(config.get("model"))
    needs_classes = model.get("positive_label") or not builds(model, PairClassifier, Model)
    target, ranking, ranks, is_symmetric = reader.survey(path, "classes" if needs_classes else None)
    logger.warning(
        "%s has %s%s. To read it otherwise, set dataset_reader.target or dataset_reader.ranking.",
        *(path, target, ", to rank for each question" * ranks),
    )
    of_reader: dict[str, Any] = {"target": target.kind}
    if ranking is not None:
        of_reader["ranking"] = ranking
    of_model: dict[str, Any] = {}
    if target.scale is None:
        of_reader["labels"] = list(target.labels)
    else:
        of_reader["scale"] = list(target.scale)
        of_model["target"] = target.kind
        of_model["scale"] = None if target.kind == "probabilities" else list(target.scale)
    if model.get("symmetric") == "auto":
        of_model["symmetric"] = is_symmetric
        order = "makes no difference" if is_symmetric else "matters"
        logger.warning("The order of the two texts %s. To change that, set model.symmetric.", order)
    return of_reader, of_model
