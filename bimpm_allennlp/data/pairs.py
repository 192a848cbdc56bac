"""A `Pair` as AllenNLP's `Instance`, and back."""

from hashlib import blake2b
from typing import Any

import torch
from allennlp.data import Field, Instance, Token
from allennlp.data.fields import LabelField, MetadataField, TensorField, TextField

from bimpm_runtime.pairs import Pair, Words


def to_instance(pair: Pair[Words]) -> Instance:
    fields: dict[str, Field] = {
        "premise": TextField([Token(word) for word in pair.premise]),
        "hypothesis": TextField([Token(word) for word in pair.hypothesis]),
        "metadata": MetadataField(metadata_of(pair)),
    }
    if isinstance(pair.label, str):
        fields["label"] = LabelField(pair.label)
    elif pair.label is not None:
        fields["label"] = TensorField(torch.tensor(pair.label))
    return Instance(fields)


def pair_of(instance: Instance) -> Pair[Words]:
    fields: Any = instance.fields
    premise, hypothesis = (tuple(x.text for x in fields[name]) for name in Pair._fields[:2])
    return Pair(premise, hypothesis, id=fields.get("metadata", {}).get("id"))


def metadata_of(pair: Pair[Words]) -> dict[str, Any]:
    metadata = {} if pair.id is None else {"id": pair.id}
    if pair.shares is not None:
        metadata["shares"] = pair.shares
    if pair.group is not None:
        # Ties are broken by this name, so it must say nothing about the candidate's position.
        text = " ".join(pair.hypothesis).encode(errors="replace")
        metadata.update(group=pair.group, candidate=blake2b(text, digest_size=8).hexdigest())
    return metadata
