from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import NamedTuple, Optional

import numpy as np

from bimpm_runtime.kernels.sentences import in_turn
from bimpm_runtime.layers.models import Verdict
from bimpm_runtime.layers.packed import Packed
from bimpm_runtime.layers.part import Array, Part
from bimpm_runtime.layers.transformer import Transformer, ids_by_word
from bimpm_runtime.pairs import Pair, Words
from bimpm_runtime.text.pieces import require_room
from bimpm_runtime.text.windows import alike_in_length


class Pieces(NamedTuple):
    """Nothing is known of one text but the ids of each word's pieces."""

    texts: list[list[list[int]]]

    def select(self, rows: Sequence[int]) -> "Pieces":
        return Pieces([self.texts[row] for row in rows])


@dataclass(eq=False)
class JointTransformer(Part):
    """A cross-encoder. A `verdict` on its word states is added to its own."""

    tokenizer: str
    transformer: Transformer
    label_weights: Array  # what its score, or each of its scores, counts for each label
    verdict: Optional[Verdict]

    def __post_init__(self) -> None:
        (self.width,) = self.shape_of(self.label_weights, None)
        if (verdict := self.verdict) is not None:
            self.require(verdict.input_widths == [self.transformer.width])
            self.require(verdict.width == self.width)
        self._ids_of = ids_by_word(self.tokenizer)

    def check_length(self, pair: Pair[Words], path: Optional[str]) -> None:
        marks = len(self.transformer.before + self.transformer.after)
        count = sum(len(self._ids_of(word)) for word in pair.premise + pair.hypothesis)
        count += marks + len(self.transformer.after)
        require_room(count, self.transformer.window + marks, path, pair.line)

    def encode(self, texts: Sequence[Words]) -> Pieces:
        return Pieces([list(map(self._ids_of, text)) for text in texts])

    def compare(self, p: Pieces, q: Pieces) -> Array:
        before, after = self.transformer.before, self.transformer.after
        firsts = [[*before, *chain.from_iterable(text), *after] for text in p.texts]
        joined = [
            [*x, *chain.from_iterable(y), *after] for x, y in zip(firsts, q.texts, strict=True)
        ]
        lengths = list(map(len, joined))
        require_room(max(lengths), self.transformer.window + len(before + after))
        logits = np.empty((len(joined), self.width), np.float32)
        states: dict[int, Array] = {}
        for batch in alike_in_length(lengths, self.transformer.pieces_at_a_time):
            types = [[0] * len(firsts[n]) + [1] * (lengths[n] - len(firsts[n])) for n in batch]
            read, scores = self.transformer.run(ids=[joined[n] for n in batch], types=types)
            logits[batch] = scores * self.label_weights
            states.update(zip(batch, read, strict=True))
        if self.verdict is None:
            return logits
        p_words = _word_states(p, states, [len(before)] * len(firsts))
        return logits + self.verdict(p_words, _word_states(q, states, list(map(len, firsts))))


def _word_states(pieces: Pieces, states: dict[int, Array], starts: list[int]) -> Packed:
    """At each word's first piece. A word with none gets the special piece before its text."""
    rows = []
    for n, (words, start) in enumerate(zip(pieces.texts, starts, strict=True)):
        places = zip(accumulate(map(len, words), initial=start), words, strict=False)
        rows.append(states[n][[place if ids else start - 1 for place, ids in places]])
    return Packed([np.concatenate(rows)], in_turn(np.array(list(map(len, rows)), np.intp)))
