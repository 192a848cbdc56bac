"""One slip of the keyboard, for a model to learn to overlook."""

import random
import re

# Short words and codes are left alone: one letter more or less makes them others.
_WORD = re.compile(r"(?<![\w-])[^\W\d_]{4,20}(?![\w-])")


def with_typo(text: str, rng: random.Random) -> str:
    """An inner letter of one word is dropped, swapped with the next, replaced, or gains another."""
    if not (words := list(_WORD.finditer(text))):
        return text
    word = rng.choice(words)
    place = rng.randrange(word.start() + 1, word.end() - 1)
    letter, following = text[place], text[place + 1]
    stray = rng.choice(rng.choice(words)[0].lower())  # from the text, so in its alphabet
    slips = following, following + letter, stray + following, stray + letter + following
    return text[:place] + rng.choice(slips) + text[place + 2 :]
