from collections.abc import Sequence

from bimpm_allennlp.commands.command import load_predictor
from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_runtime.errors import InputError
from bimpm_runtime.pairs import Pair


class Teacher:
    """A trained archive, whose answers another model learns."""

    def __init__(self, archive: str) -> None:
        self._path, self._predictor = archive, load_predictor(archive)

    def label(self, pairs: Sequence[Pair[str]], student: PairClassifier) -> list[Pair[str]]:
        teacher = self._predictor.model
        if (teacher.target, set(teacher.labels)) != (student.target, set(student.labels)):
            problem = f"gives {_gives(teacher)}, so it cannot teach {_gives(student)}"
            raise InputError(problem, self._path)
        taught = []
        answers = self._predictor.predict_many(pair[:2] for pair in pairs)
        for pair, answer in zip(pairs, answers, strict=True):
            if "score" in answer:
                taught.append(pair._replace(label=answer["score"]))
                continue
            shares = [answer["probabilities"][label] for label in student.labels]
            label = answer["label"] if student.target == "classes" else shares[1]
            taught.append(pair._replace(label=label, shares=shares))
        return taught


def _gives(model: PairClassifier) -> str:
    return f"the classes {model.labels[:20]}" if model.target == "classes" else model.target
