import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .batching import Example, batches_by_length
from .splitter import WordSplitter
from .word_index import WordIndex

MODEL_FILE, SETTINGS_FILE = "model.onnx", "text.json"


def model_inputs(index: WordIndex, batch: Sequence[Example]) -> dict[str, np.ndarray]:
    return {
        f"{side}_{name}": array
        for side in ("premise", "hypothesis")
        for name, array in index([getattr(example, side) for example in batch]).items()
    }


class OnnxScorer:
    """Scores raw text with an exported model. It needs only onnxruntime, NumPy and spaCy."""

    def __init__(self, folder: str | os.PathLike, batch_size: int = 32) -> None:
        import onnxruntime  # An optional extra.

        settings = json.loads(Path(folder, SETTINGS_FILE).read_text())
        self._labels = settings["labels"]
        self._splitter = WordSplitter(**settings["splitter"])
        self._index = WordIndex(settings["vector_ids"], settings["character_ids"])
        self._session = onnxruntime.InferenceSession(str(Path(folder, MODEL_FILE)))
        self._batch_size = batch_size

    def predict(self, premise: str, hypothesis: str) -> dict[str, Any]:
        return self.predict_many([(premise, hypothesis)])[0]

    def predict_many(self, pairs: Iterable[tuple[str, str]]) -> list[dict[str, Any]]:
        examples = [Example(self._splitter.split(p), self._splitter.split(q)) for p, q in pairs]
        results: list[dict[str, Any]] = [{} for _ in examples]
        for indices in batches_by_length(examples, self._batch_size):
            inputs = model_inputs(self._index, [examples[index] for index in indices])
            # The export drops inputs that the model does not use, such as characters.
            used = {x.name: inputs[x.name] for x in self._session.get_inputs()}
            for index, label, row in zip(indices, *self._session.run(None, used), strict=True):
                results[index]["label"] = self._labels[label]
                results[index]["probabilities"] = dict(zip(self._labels, row.tolist(), strict=True))
        return results
