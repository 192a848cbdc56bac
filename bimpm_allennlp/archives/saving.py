"""Puts in a run's folder all that its archive needs to open with no other file."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from allennlp.common import cached_transformers
from allennlp.data import Tokenizer
from allennlp.models import Model
from allennlp.modules import TextFieldEmbedder, TokenEmbedder, token_embedders
from transformers import AutoConfig

from bimpm_allennlp.archives.formats import OUR_FOLDER, mark
from bimpm_allennlp.configs import READERS, builds, sections_of
from bimpm_allennlp.data.pieces import PieceTokenizer
from bimpm_allennlp.models.joint_transformer import JointTransformer
from bimpm_allennlp.modules.pretrained import EncoderStates, PieceVectors

# Overrides of config.json, which must stay as the user gave it for `--recover` to work.
SETTLED = OUR_FOLDER / "settled.json"
_WITH_WEIGHTS = [
    (JointTransformer, Model),
    (EncoderStates, TextFieldEmbedder),
    (PieceVectors, TextFieldEmbedder),
    (token_embedders.PretrainedTransformerEmbedder, TokenEmbedder),
    (token_embedders.PretrainedTransformerMismatchedEmbedder, TokenEmbedder),
]


def make_self_contained(folder: Path, config: dict[str, Any], settled: dict[str, Any]) -> None:
    """`config` already has the `settled` settings: those that training has worked out."""
    mark(folder)
    (folder / SETTLED).write_text(json.dumps(settled))
    for section, key in _transformer_names(config):
        if not (copy := folder / OUR_FOLDER / _digest(section[key].encode())).exists():
            cached_transformers.get_tokenizer(section[key]).save_pretrained(copy)
            AutoConfig.from_pretrained(section[key]).save_pretrained(copy)


def settle_for_the_model(folder: Path, **settings: Any) -> None:
    """Adds what is known only when training has ended."""
    settled = json.loads((folder / SETTLED).read_bytes())
    if "model" in settled:
        settled["model"] |= settings
    else:
        settled |= {f"model.{name}": value for name, value in settings.items()}
    (folder / SETTLED).write_text(json.dumps(settled))


def use_stored_transformers(folder: Path, config: dict[str, Any]) -> None:
    """Points the config at the archive's own copies. The weights are among the model's."""
    model_parts = list(map(id, sections_of(config.get("model"))))
    for section, key in _transformer_names(config):
        if (copy := folder / OUR_FOLDER / _digest(section[key].encode())).exists():
            # AllenNLP deletes the extracted archive, but its config may be used again.
            content = b"".join(path.read_bytes() for path in sorted(copy.iterdir()))
            kept = Path(_folder_of_this_process().name, _digest(content))
            section[key] = str(kept if kept.exists() else shutil.copytree(copy, kept))
            if id(section) in model_parts:
                section["load_weights"] = False


def _transformer_names(config: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each section and key that names one, unless some transformer needs code from its hub."""
    if any("trust_remote_code" in section for section in sections_of(config)):
        return
    for section in sections_of(config.get("model")):
        if "model_name" in section and any(builds(section, *part) for part in _WITH_WEIGHTS):
            yield section, "model_name"
    for section in sections_of([config.get(name) for name in READERS]):
        if section.get("must_fit"):
            yield section, "must_fit"
        is_allennlps = str(section.get("type")).startswith("pretrained_transformer")
        if "model_name" in section and (is_allennlps or builds(section, PieceTokenizer, Tokenizer)):
            yield section, "model_name"


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=8).hexdigest()


@cache
def _folder_of_this_process() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="bimpm-transformers-")
