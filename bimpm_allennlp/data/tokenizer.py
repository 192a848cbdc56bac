from typing import Optional

from allennlp.common import cached_transformers
from allennlp.data import Token, Tokenizer

from bimpm_allennlp.data.pieces import PieceTokenizer
from bimpm_runtime.pairs import Pair, Words, split_pair
from bimpm_runtime.text.pieces import require_room
from bimpm_runtime.text.splitter import WordSplitter


@Tokenizer.register("bimpm_words")
class WordTokenizer(Tokenizer):
    """`WordSplitter` for AllenNLP. Registered as a `Tokenizer` named "bimpm_words"."""

    def __init__(
        self,
        language: str = "en",
        max_tokens: int = 4096,
        truncate: bool = False,
        split_unspaced: bool = True,
    ) -> None:
        self.splitter = WordSplitter(language, max_tokens, truncate, split_unspaced)

    def tokenize(self, text: str) -> list[Token]:
        return [Token(word) for word in self.splitter.split(text)]


class PairSplitter:
    """Words from any tokenizer. `must_fit` names a transformer that reads a pair as one text."""

    def __init__(self, tokenizer: Tokenizer, must_fit: Optional[str]) -> None:
        self._tokenizer = tokenizer
        self._pieces = cached_transformers.get_tokenizer(must_fit) if must_fit else None

    def __call__(self, pair: Pair[str], path: Optional[str] = None) -> Pair[Words]:
        return split_pair(pair, self, path)

    def split(self, text: str) -> Words:
        if isinstance(self._tokenizer, (WordTokenizer, PieceTokenizer)):
            return self._tokenizer.splitter.split(text)
        return tuple(token.text or "" for token in self._tokenizer.tokenize(text))

    def check_length(self, pair: Pair[Words], path: Optional[str]) -> None:
        if (pieces := self._pieces) is not None:
            joined = pieces([pair[0]], [pair[1]], is_split_into_words=True, verbose=False)
            require_room(len(joined["input_ids"][0]), pieces.model_max_length, path, pair.line)
