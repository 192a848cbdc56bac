from collections.abc import Iterator, Sequence

from bimpm_allennlp.commands.command import load_predictor
from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_runtime.errors import InputError
from bimpm_runtime.labels import TRUTH
from bimpm_runtime.pairs import Pair


class Teacher:
    """A trained archive, whose answers another model learns."""

    def __init__(self, archive: str) -> None:
        try:
            self._path, self._predictor = archive, load_predictor(archive)
        except OSError as error:
            raise InputError(f"cannot be the teacher ({error})", archive) from None

    def label(self, pairs: Sequence[Pair[str]], student: PairClassifier) -> Iterator[Pair[str]]:
        teacher = self._predictor.model
        theirs, ours = _meanings(teacher), _meanings(student)
        if (teacher.target, set(theirs)) != (student.target, set(ours)):
            problem = f"gives {_gives(teacher)}, so it cannot teach {_gives(student)}"
            raise InputError(problem, self._path)
        logits = self._predictor.network.logits([self._predictor.split_pair(x) for x in pairs])
        # A number is a share of its own file's scale, so the two scales need not agree.
        every = teacher.decision.probabilities(logits)[:, list(map(theirs.index, ours))]
        low, high = student.decision.scale or (0, 1)
        for pair, shares in zip(pairs, every, strict=True):
            label: str | float = student.labels[shares.argmax()]
            if student.target != "classes":
                label = float(low + (high - low) * shares[student.decision.focus])
            yield pair._replace(label=label, shares=shares.tolist())


def _meanings(model: PairClassifier) -> list[str | bool]:
    """`yes` and `1` are one label."""
    return [TRUTH.get(label, label) for label in model.labels]


def _gives(model: PairClassifier) -> str:
    return f"the classes {model.labels[:20]}" if model.target == "classes" else model.target
