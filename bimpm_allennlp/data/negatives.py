"""Wrong pairs for a file that has only right ones."""

import random
from collections.abc import Iterator, Sequence
from zlib import crc32

from bimpm_allennlp.data.hold_out import plain_text
from bimpm_allennlp.data.mining import families
from bimpm_runtime.errors import InputError
from bimpm_runtime.pairs import Pair

NEGATIVES_FOR_EACH_MATCH = 4
_TRIES = 40


def with_negatives(matches: Sequence[Pair[str]], path: str) -> Iterator[Pair[str]]:
    """
    Each match, and then its premise with other rows' hypotheses. A text that any chain of matches
    joins to that premise is never drawn. The draw does not depend on the order of the rows.
    """
    by_plain_text = families(matches)
    family_of = {x.hypothesis: by_plain_text[plain_text(x.hypothesis)] for x in matches}
    if len(set(family_of.values())) < 2:
        raise InputError("has only matches, and they are all of one another", path)
    texts, premises = sorted(family_of), {pair.premise for pair in matches}
    for pair in matches:
        yield pair
        family = family_of[pair.hypothesis]
        rng, drawn = random.Random(ascii(pair[:2])), {""}
        for _ in range(_TRIES):
            text = rng.choice(texts)
            # A pair that was drawn in both orders would tie two groups together in the hold-out.
            is_the_others = text in premises and _rank(text, pair.premise) > _rank(
                pair.premise, text
            )
            if text not in drawn and family_of[text] != family and not is_the_others:
                yield Pair(pair.premise, text, "0", None, pair.group, pair.line)
                drawn.add(text)
                if len(drawn) > NEGATIVES_FOR_EACH_MATCH:
                    break


def _rank(first: str, second: str) -> int:
    return crc32(ascii((first, second)).encode())
