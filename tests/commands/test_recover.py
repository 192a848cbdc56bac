import itertools
import os

import pytest
import torch
from allennlp.training import GradientDescentTrainer

from tests.support import config, metrics_of, train_params


class KilledError(BaseException):
    pass


def kill_at(monkeypatch, owner, name, call, leaves=lambda *_: None):
    original, calls = getattr(owner, name), itertools.count(1)

    def dying(*args, **kwargs):
        if next(calls) == call:
            leaves(*args)
            raise KilledError
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, dying)


def torn_file(_, path):
    with open(path, "wb") as file:
        file.write(b"PK\x03\x04 and no more")


def params():
    return config(
        "quora",
        model__dropout=0,
        data_loader__batch_size=4,
        trainer__num_epochs=3,
        trainer__validation_metric="-loss",
        trainer__learning_rate_scheduler={"type": "cosine", "t_initial": 4},
        trainer__moving_average={"decay": 0.5},
    )


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    archive = train_params(params(), tmp_path_factory.mktemp("whole"))
    assert metrics_of(archive)["best_epoch"] == 2
    return torch.load(archive.with_name("best.th"))


# An epoch saves the weights, the training state and best.th, in that order.
@pytest.mark.parametrize(
    "moment",
    [
        (GradientDescentTrainer, "batch_outputs", 5),
        *((torch, "save", call, torn_file) for call in (1, 4, 5, 9)),
    ],
    ids=["mid-epoch", "first checkpoint", "weights", "training state", "last best.th"],
)
def test_killed_training_resumes_to_the_same_model(moment, uninterrupted, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KilledError):
        kill_at(patch, *moment)
        train_params(params(), tmp_path)
    assert not os.path.exists(tmp_path / "model.tar.gz")
    recovered = train_params(params(), tmp_path, recover=True)
    torch.testing.assert_close(torch.load(recovered.with_name("best.th")), uninterrupted)
