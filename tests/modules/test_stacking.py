"""Both sentences in one batch give what two batches give."""

import pytest
import torch
from allennlp.commands.train import TrainModel
from torch.testing import assert_close

from bimpm_allennlp.data.indexer import index_sentences
from tests.support import config


@pytest.mark.parametrize("name", ["quora", "fast", "baselines/ldc", "baselines/siamese_cnn"])
def test_logits_and_gradients_are_those_of_separate_batches(name, tmp_path, monkeypatch):
    params = config(name, model__dropout=0)
    trainer = TrainModel.from_params(params, serialization_dir=tmp_path, local_rank=0).trainer
    model, reader = trainer.model, trainer.data_loader.reader
    weights = [x for x in model.parameters() if x.requires_grad]
    for x in weights:
        torch.nn.init.normal_(x, std=0.1)
    texts = ["why is the sea", "", "a owl"], ["what makes the unfathomable sea so", "sea", ""]
    sides = [
        index_sentences(list(map(reader.splitter.split, x)), reader.token_indexers, model.vocab)
        for x in texts
    ]
    encoded, encode = [], model.encode
    monkeypatch.setattr(model, "encode", lambda text: encoded.append(text) or encode(text))

    def run():
        logits = model(*sides)["logits"]
        return logits, torch.autograd.grad(logits.sin().sum(), weights)

    together = run()
    assert len(encoded) == 1
    monkeypatch.setattr("bimpm_allennlp.modules.stacking._MOST_LOPSIDED", 0)
    assert_close(together, run(), rtol=1e-3, atol=1e-4)
    assert len(encoded) == 3
