"""A pretrained encoder's own word pieces, in the place of words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from allennlp.common import cached_transformers
from allennlp.data import Token, TokenIndexer, Tokenizer, Vocabulary

from bimpm_runtime.errors import InputError
from bimpm_runtime.pairs import Words
from bimpm_runtime.text.pieces import PieceSplitter

PIECES_AT_A_TIME = 2048  # a full batch, for an encoder in torch


def load_tokenizer(model_name: str) -> Any:
    try:
        return cached_transformers.get_tokenizer(model_name)
    except (OSError, ValueError) as error:
        raise cannot_load(model_name, error) from None


def marks_of(tokenizer: Any) -> tuple[list[int], list[int]]:
    """The special pieces before a text, and those after it."""
    marked = tokenizer.build_inputs_with_special_tokens([-1])
    return marked[: marked.index(-1)], marked[marked.index(-1) + 1 :]


def cannot_load(model_name: str, error: Exception) -> InputError:
    reason = str(error).partition("\n")[0].partition(". ")[0]
    return InputError(
        f"the encoder {model_name} cannot be loaded ({reason}). Name a folder that holds it, as "
        "model.embedder.model_name, or train custom_words.jsonnet, which needs no encoder"
    )


@Tokenizer.register("bimpm_pieces")
class PieceTokenizer(Tokenizer):
    """
    A text's word pieces, with no special ones. Training fills in the embedder's `model_name`.

    Registered as a `Tokenizer` named "bimpm_pieces".
    """

    def __init__(self, model_name: str, max_tokens: int = 4096, truncate: bool = False) -> None:
        definition = load_tokenizer(model_name).backend_tokenizer.to_str()
        self.splitter = PieceSplitter(definition, max_tokens, truncate)

    def tokenize(self, text: str) -> list[Token]:
        return [Token(piece) for piece in self.splitter.split(text)]


class PieceIndexer(TokenIndexer):
    """What a reader uses with a `PieceTokenizer`. The ids are the encoder's own."""

    def __init__(self, tokenizer: PieceTokenizer) -> None:
        super().__init__()
        self.ids = tokenizer.splitter.tokenizer.get_vocab()

    def index_batch(self, texts: Sequence[Words], _: Vocabulary) -> dict[str, torch.Tensor]:
        lengths = np.array([len(text) for text in texts])
        mask = np.arange(max(lengths.max(), 1)) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = [self.ids[piece] for text in texts for piece in text]
        return {"piece_ids": torch.from_numpy(ids), "mask": torch.from_numpy(mask)}

    def count_vocab_items(self, token: Token, counter: dict[str, dict[str, int]]) -> None:
        """The encoder's vocabulary is fixed."""

    def tokens_to_indices(self, tokens: list[Token], vocabulary: Vocabulary) -> dict[str, Any]:
        batch = self.index_batch([tuple(token.text or "" for token in tokens)], vocabulary)
        return {name: rows[0].tolist() for name, rows in batch.items()}

    def get_empty_token_list(self) -> dict[str, Any]:
        return {"piece_ids": [], "mask": []}
