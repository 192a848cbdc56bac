"""What people would use instead: sentence-transformers' cosine, and its `CrossEncoder`."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from sentence_transformers import CrossEncoder, InputExample, SentenceTransformer
from sklearn.linear_model import LogisticRegression
from torch.utils.data import DataLoader

from bimpm_allennlp.data.pairs import metadata_of
from bimpm_allennlp.data.targets import Target
from bimpm_allennlp.metrics.scoreboard import Scoreboard
from bimpm_allennlp.modules.backend.large_products import processor_has_bfloat16
from bimpm_allennlp.training.decisions import with_threshold
from bimpm_runtime.decision import Decision
from bimpm_runtime.labels import guess_positive
from bimpm_runtime.pairs import Pair

EPOCHS, BATCH_SIZE, LEARNING_RATE, WARM_UP = 4, 16, 5e-5, 0.1


class Peer:
    """Measured, and given its threshold on dev, by the same code as our models."""

    def __init__(self, target: Target) -> None:
        self.kind, labels = target.kind, list(target.labels) or ["0", "1"]
        positive = labels.index(guess_positive(labels) or labels[-1])
        self.decision = Decision(labels, positive, 1.0, [0.0] * len(labels), scale=target.scale)

    def logits(self, pairs: Sequence[Pair[str]]) -> np.ndarray:
        raise NotImplementedError

    def measure(self, pairs: Sequence[Any], chooses_threshold: bool = False) -> dict[str, float]:
        logits, targets = self.logits(pairs), self._targets(pairs)
        board = Scoreboard(self.kind, None)
        board.add(self.decision, logits, targets)
        board.add_candidates(self.decision, logits, targets, list(map(metadata_of, pairs)))
        if chooses_threshold and self.kind == "classes" and len(self.decision.labels) == 2:
            board.refit = with_threshold
        measures = board.close(self.decision, training=False)
        if board.refit and board.last:
            self.decision = board.refit(self.decision, board.last)
        return measures

    def _targets(self, pairs: Sequence[Pair[str]]) -> np.ndarray:
        index_of: dict = {label: n for n, label in enumerate(self.decision.labels)}
        return np.array([index_of.get(pair.label, pair.label) for pair in pairs])


class Cosine(Peer):
    """It learns nothing from the training file. Dev gives it a line to the classes."""

    def __init__(self, model_name: str, target: Target) -> None:
        super().__init__(target)
        self.model, self._line = SentenceTransformer(model_name), LogisticRegression(alpha=1e-4)
        self._vectors: dict[str, np.ndarray] = {}

    def fit(self, _: Sequence[Pair[str]], dev: Sequence[Pair[str]]) -> None:
        if self.kind == "classes":
            self._line.fit(self._cosines(dev), self._targets(dev))
        self.measure(dev, chooses_threshold=True)

    def logits(self, pairs: Sequence[Pair[str]]) -> np.ndarray:
        cosines = self._cosines(pairs)
        if self.kind == "classes":
            return self._line.predict_log_proba(cosines)
        return np.hstack([0 * cosines, cosines])

    def _cosines(self, pairs: Sequence[Pair[str]]) -> np.ndarray:
        new = sorted({text for pair in pairs for text in pair[:2]}.difference(self._vectors))
        self._vectors.update(
            zip(new, self.model.encode(new, normalize_embeddings=True), strict=True)
        )
        return np.array([[self._vectors[x.premise] @ self._vectors[x.hypothesis]] for x in pairs])


class TunedCrossEncoder(Peer):
    def __init__(self, model_name: str, target: Target) -> None:
        super().__init__(target)
        count = len(self.decision.labels)
        self.model = CrossEncoder(model_name, num_labels=1 if count == 2 else count)

    def fit(self, train: Sequence[Pair[str]], dev: Sequence[Pair[str]]) -> None:
        low, high = self.decision.scale or (0, 1)
        targets = ((self._targets(train) - low) / (high - low)).tolist()
        examples: Any = [
            InputExample(texts=list(pair[:2]), label=target)
            for pair, target in zip(train, targets, strict=True)
        ]
        batches = DataLoader(examples, BATCH_SIZE, shuffle=True)
        epochs = []

        def validate(*_: Any, **__: Any) -> float:
            score = self.measure(dev, chooses_threshold=True)["score"]
            epochs.append((score, self.decision, deepcopy(self.model.state_dict())))
            return score

        # The same training as `fit`, without its need for `datasets` and `accelerate`.
        self.model.old_fit(
            batches,
            evaluator=validate,
            epochs=EPOCHS,
            warmup_steps=round(WARM_UP * EPOCHS * len(batches)),
            optimizer_params={"lr": LEARNING_RATE, "fused": True},
            save_best_model=False,
            use_amp=processor_has_bfloat16(),
            show_progress_bar=False,
        )
        _, self.decision, weights = max(epochs, key=lambda epoch: epoch[0])
        self.model.load_state_dict(weights)

    def scores(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """Like lengths go together, so that little is padding."""
        order = np.argsort([len(first + second) for first, second in pairs])
        logits = self.logits([Pair(*pairs[n]) for n in order])
        return self.decision.log_odds(logits, self.decision.focus)[order.argsort()]

    def logits(self, pairs: Sequence[Pair[str]]) -> np.ndarray:
        texts = [pair[:2] for pair in pairs]
        with torch.autocast("cpu", enabled=processor_has_bfloat16()):
            scores = self.model.predict(texts, activation_fn=torch.nn.Identity())
        return scores if scores.ndim == 2 else np.stack([0 * scores, scores], axis=1)
