import logging
from typing import Any, Optional

import numpy as np
import torch
from allennlp.common import Lazy
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.modules import Seq2VecEncoder, TextFieldEmbedder
from torch import Tensor, nn

from bimpm_allennlp.modules.padding import run_on_padded
from bimpm_allennlp.modules.widths import build_for_width
from bimpm_allennlp.vector_file import read_vectors
from bimpm_runtime.text.word_index import PADDING_ID, SPELLING_CODE_BYTES

logger = logging.getLogger(__name__)

# Vocabulary namespaces: the training words, the words that have a vector, and the characters.
WORDS, VECTORS, CHARACTERS = "words", "word_vectors", "characters"
_GLOVE_DEVIATION = 0.35


@TextFieldEmbedder.register("bimpm_words")
class WordEmbedder(TextFieldEmbedder):
    """
    The paper's word representation layer: a frozen vector, joined with an encoding of the
    characters. It takes the output of `WordIndexer`.

    Registered as a `TextFieldEmbedder` named "bimpm_words".

    # Parameters

    embedding_dim : The width of the word vectors.
    pretrained_file : GloVe or word2vec vectors. A word that has none gets a fixed random vector
        from its spelling.
    num_frequent_words : Beside the training words, the model keeps this many from the top of the
        file, where the most frequent are.
    character_encoder : Without one, characters are not used.
    character_dim : The width of a character's embedding.
    lower_case : Gives all the cases of a word one vector, even if the file has several.
    """

    def __init__(
        self,
        vocab: Vocabulary,
        embedding_dim: int = 300,
        pretrained_file: Optional[str] = None,
        num_frequent_words: int = 100_000,
        character_encoder: Optional[Lazy[Seq2VecEncoder]] = None,
        character_dim: int = 20,
        lower_case: bool = True,
    ) -> None:
        super().__init__()
        words = list(vocab.get_token_to_index_vocabulary(WORDS))[2:]
        found: dict[str, np.ndarray] = {}
        if pretrained_file:  # An archive has no file: its weights fill the table.
            wanted = {*words, *map(str.lower, words)}
            limits = embedding_dim, wanted, num_frequent_words
            found = read_vectors(pretrained_file, *limits, lower_case)
            covered = sum(word in found or word.lower() in found for word in words)
            logger.info("%d of %d training words have a pretrained vector", covered, len(words))
        # Frozen parameters, because distributed training would send buffers at every step.
        self.vectors = nn.Parameter(_as_table(vocab, found, embedding_dim), requires_grad=False)
        # Each byte of a spelling's code picks one row, and the rows are summed.
        parts = torch.randn(
            SPELLING_CODE_BYTES * 256, embedding_dim, generator=torch.Generator().manual_seed(0)
        )
        parts *= _GLOVE_DEVIATION / SPELLING_CODE_BYTES**0.5
        self.spelling_parts = nn.Parameter(parts, requires_grad=False)
        self.byte_values: Tensor
        self.register_buffer("byte_values", 256 ** torch.arange(SPELLING_CODE_BYTES), False)

        vocab.add_tokens_to_namespace(sorted(set("".join(words))), CHARACTERS)
        self.character_encoder: Optional[Seq2VecEncoder] = None
        if character_encoder is not None:
            self.characters = nn.Embedding(vocab.get_vocab_size(CHARACTERS), character_dim)
            self.character_encoder = build_for_width(character_encoder, character_dim)

    def get_output_dim(self) -> int:
        spelled = self.character_encoder.get_output_dim() if self.character_encoder else 0
        return self.vectors.shape[1] + spelled

    def get_frozen_dim(self) -> int:
        """How many of the first output features have nothing behind them to train."""
        is_tuned = self.vectors.requires_grad or self.spelling_parts.requires_grad
        return 0 if is_tuned else self.vectors.shape[1]

    def forward(
        self, text_field_input: TextFieldTensors, num_wrapping_dims: int = 0, **kwargs: Any
    ) -> Tensor:
        indexed = next((x for x in text_field_input.values() if "spelling_keys" in x), None)
        if indexed is None:
            raise ConfigurationError('the "bimpm_words" embedder needs the "bimpm_words" indexer')
        examples, distinct_word = _find_distinct(indexed["spelling_keys"].flatten())
        words = self._look_up(indexed["vector_ids"].flatten()[examples])
        if self.character_encoder is not None:
            characters = indexed["character_ids"].flatten(0, -2).index_select(0, examples)
            mask = characters != PADDING_ID
            spelled = run_on_padded(self.character_encoder, self.characters(characters), mask)
            words = torch.cat([words, spelled], dim=1)
        return words.index_select(0, distinct_word).view(*indexed["vector_ids"].shape, -1)

    def _look_up(self, vector_ids: Tensor) -> Tensor:
        codes = (-1 - vector_ids).clamp(min=0)
        byte = torch.arange(SPELLING_CODE_BYTES, device=codes.device)
        # Each byte is isolated before it is divided, because ONNX's exporter divides in float32.
        isolated = codes[:, None] % (256 * self.byte_values) - codes[:, None] % self.byte_values
        parts = 256 * byte + torch.div(isolated, self.byte_values, rounding_mode="trunc")
        from_spelling = nn.functional.embedding(parts, self.spelling_parts).sum(1)
        pretrained = self.vectors.index_select(0, vector_ids.clamp(min=0))
        return torch.where(vector_ids[:, None] < 0, from_spelling, pretrained)


def _find_distinct(keys: Tensor) -> tuple[Tensor, Tensor]:
    """A position for each distinct key, and each position's number among the distinct keys."""
    distinct, inverse = keys.unique(return_inverse=True)
    positions = torch.arange(keys.shape[0], device=keys.device)
    return torch.zeros_like(distinct).scatter(0, inverse, positions), inverse


def _as_table(vocab: Vocabulary, found: dict[str, np.ndarray], dimension: int) -> Tensor:
    """Adds the words to `vocab`, which gives each its row."""
    rows = vocab.add_tokens_to_namespace(list(found), VECTORS)
    table = np.zeros((vocab.get_vocab_size(VECTORS), dimension), np.float32)
    for row, vector in zip(rows, found.values(), strict=True):
        table[row] = vector
    table[PADDING_ID] = 0
    return torch.from_numpy(table)
