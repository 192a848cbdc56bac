import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from bimpm_runtime.errors import InputError
from bimpm_runtime.pairs import Words

MAX_WORD_LENGTH = 40

_CACHED_CHUNKS = 2**18
_MAX_CHUNK_LENGTH = 10 * MAX_WORD_LENGTH
_PLAIN_FORMS = {
    **dict(zip(["-LRB-", "-RRB-", "-LSB-", "-RSB-", "-LCB-", "-RCB-"], "()[]{}", strict=True)),
    **dict(zip(["-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"], "()[]{}", strict=True)),
    **dict.fromkeys(["``", "''", "“", "”", "„", "«", "»"], '"'),
    **dict.fromkeys(["`", "´", "‘", "’"], "'"),
    **dict.fromkeys(["–", "—"], "--"),
    **dict.fromkeys(["\u00ad", "\u200b", "\ufeff"], ""),
    "…": "...",
    "\\/": "/",
    "\\*": "*",
}
_SPECIAL_FORM = re.compile("|".join(map(re.escape, _PLAIN_FORMS)) + "|[\ud800-\udfff]")
_CLITIC = r"(?:n't|'(?:s|m|d|re|ve|ll))"
# Treebank tokenisers always cut here, and spaCy only at the ends of a chunk.
_TREEBANK_CUT = re.compile(
    r"""([][(){}<>"?!;$%]|--+|\.\.\.+|(?<!\d)[,:]|[,:](?!\d)|(?<=\d)'(?=\d)"""
    rf"|(?<=\w){_CLITIC}\b|(?<=\bwan)na\b|(?<=\bgim|\blem)me\b)",
    re.I,
)
_IDEOGRAPH = re.compile("([\u3400-\u9fff])")
_UNSPACED_SCRIPTS = [
    *range(0x0E00, 0x10A0),  # Thai, Lao, Tibetan and Myanmar
    *range(0x1780, 0x1800),  # Khmer
    *range(0x3040, 0x3100),  # kana
    *range(0x31F0, 0x3200),
    *range(0xFF66, 0xFFA0),
]
_UNSPACED_LETTERS, _UNSPACED_MARKS = (
    "".join(x for x in map(chr, _UNSPACED_SCRIPTS) if unicodedata.category(x)[0] == category)
    for category in "LM"
)
_ALL_IDEOGRAPHS = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_UNSPACED_LETTER = re.compile(f"([{_UNSPACED_LETTERS}{_ALL_IDEOGRAPHS}][{_UNSPACED_MARKS}]*)")
_OWN_SEGMENTERS = ("ja", "ko", "th", "vi", "zh")  # spaCy finds their words.
_WHOLE_CLITIC = re.compile(_CLITIC, re.I)


class WordSplitter:
    """
    Splits text into words with spaCy, so that raw text and its Treebank form give the same words.

    A text of more than `max_tokens` words is refused or, with `truncate`, cut to that many.
    A word of more than `MAX_WORD_LENGTH` characters becomes several, which bounds padding.
    With `split_unspaced`, so does a run of any script that has no spaces: one for each letter.
    """

    def __init__(
        self,
        language: str = "en",
        max_tokens: int = 4096,
        truncate: bool = False,
        split_unspaced: bool = True,
    ) -> None:
        self.language = language
        self.max_tokens = max_tokens
        self.truncate = truncate
        self.split_unspaced = split_unspaced
        self._spacy = _load_spacy(language)
        self._split_chunk = lru_cache(_CACHED_CHUNKS)(self._split_new_chunk)

    def settings(self) -> dict:
        names = "language", "max_tokens", "truncate", "split_unspaced"
        return {name: getattr(self, name) for name in names}

    def __reduce__(self) -> tuple:
        return type(self), tuple(self.settings().values())

    def split(self, text: str) -> Words:
        chunks: Iterator[str] = iter(text.split())
        if len(text) > _MAX_CHUNK_LENGTH:
            # spaCy's time is quadratic in the length of a chunk.
            chunks = chain.from_iterable(_pieces(chunk, _MAX_CHUNK_LENGTH) for chunk in chunks)
        words = chain.from_iterable(map(self._split_chunk, chunks))
        return within_limit(words, self.max_tokens, self.truncate)

    def _split_new_chunk(self, chunk: str) -> Words:
        chunk = unicodedata.normalize("NFC", chunk)
        chunk = _SPECIAL_FORM.sub(lambda form: _PLAIN_FORMS.get(form[0], "\ufffd"), chunk)
        words = chain.from_iterable(
            map(self._split_fully, filter(None, _TREEBANK_CUT.split(chunk)))
        )
        return tuple(piece for word in words for piece in _pieces(word, MAX_WORD_LENGTH))

    def _split_fully(self, piece: str) -> list[str]:
        """Repeats spaCy's cuts until none is left, so that splitting twice changes nothing."""
        if len(piece) == 1 or _WHOLE_CLITIC.fullmatch(piece):
            return [piece]
        parts = self._split_once(piece)
        if len(parts) == 1:
            return parts
        return [word for part in parts for word in self._split_fully(part)]

    def _split_once(self, piece: str) -> list[str]:
        cuts_letters = self.split_unspaced and self.language not in _OWN_SEGMENTERS
        if cuts_letters and _UNSPACED_LETTER.search(piece):
            return list(filter(None, _UNSPACED_LETTER.split(piece)))
        if self.language == "en":
            if _IDEOGRAPH.search(piece):  # English rules would leave a whole sentence uncut.
                return list(filter(None, _IDEOGRAPH.split(piece)))
            if (piece.isalpha() or piece.isdecimal()) and piece not in self._spacy.rules:
                return [piece]  # What spaCy would answer, far more slowly.
        if len(self._spacy.vocab) > _CACHED_CHUNKS:  # spaCy never forgets a word.
            _load_spacy.cache_clear()
            self._spacy = _load_spacy(self.language)
        return [token.text for token in self._spacy(piece)]


def within_limit(words: Iterator[str], max_tokens: int, truncate: bool) -> Words:
    kept = tuple(islice(words, max_tokens))
    if not truncate and next(words, None) is not None:
        raise InputError(
            f"has more than {max_tokens} tokens. Raise the tokenizer's max_tokens, or cut "
            """such texts with -o '{"dataset_reader.tokenizer.truncate": true}'"""
        )
    return kept


@lru_cache
def _load_spacy(language: str) -> Any:
    import spacy  # Only now, because it loads torch wherever that is installed.

    tokenizer: Any = spacy.blank(language).tokenizer
    if language == "en":  # spaCy takes these for "I'd" and "we'd".
        rules = tokenizer.rules.items()
        tokenizer.rules = {word: rule for word, rule in rules if word.lower() not in ("id", "wed")}
    return tokenizer


def _pieces(text: str, size: int) -> Iterator[str]:
    return (text[start : start + size] for start in range(0, len(text), size))
