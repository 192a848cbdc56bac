"""Word layers made from a frozen Hugging Face encoder. They take the output of `PieceIndexer`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, Optional

import torch
from allennlp.data import TextFieldTensors
from allennlp.modules import TextFieldEmbedder
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModel

from bimpm_allennlp.data.pieces import PIECES_AT_A_TIME, cannot_load, load_tokenizer, marks_of
from bimpm_allennlp.modules.backend.large_products import processor_has_bfloat16
from bimpm_allennlp.modules.state_cache import StateCache
from bimpm_runtime.text.windows import read_in_windows

_LONGEST_WINDOW = 512
_DEVIATION = 0.4  # about that of GloVe's numbers, and of an encoder's top states


@TextFieldEmbedder.register("bimpm_encoder_states")
class EncoderStates(TextFieldEmbedder):
    """
    Each piece's own embedding, and its states in the encoder's middle and at its top, side by side.
    The first knows the exact piece, and the last its meaning.

    Registered as a `TextFieldEmbedder` named "bimpm_encoder_states". A text longer than the
    encoder's window is read in as many windows as it needs.
    """

    num_layers = 3

    def __init__(
        self, model_name: str, megabytes_in_memory: int = 2048, load_weights: bool = True
    ) -> None:
        super().__init__()
        tokenizer = load_tokenizer(model_name)
        self.encoder = _load_encoder(model_name, load_weights)
        config = self.encoder.config
        self.axes = _principal_axes(self.encoder, config.hidden_size, load_weights)
        self.marks = marks_of(tokenizer)
        # RoBERTa's kind keeps two of its positions for itself.
        positions = getattr(config, "max_position_embeddings", _LONGEST_WINDOW + 2) - 2
        longest = min(tokenizer.model_max_length, positions, _LONGEST_WINDOW)
        self.window = longest - sum(map(len, self.marks))
        self._megabytes = megabytes_in_memory
        self._cache: Optional[StateCache] = None

    def get_output_dim(self) -> int:
        return self.num_layers * self.encoder.config.hidden_size

    def train(self, mode: bool = True) -> "EncoderStates":
        """The encoder has no dropout in training, so a text's states never change."""
        return super().train(False)

    @contextmanager
    def caching(self, expected: Iterable[TextFieldTensors] = ()) -> Iterator[None]:
        """
        Within this, each distinct text is encoded once. The `expected` ones come first, because
        the encoder is much faster on full batches than on a training step's few new texts.
        """
        with closing(StateCache(self._megabytes)) as self._cache:
            try:
                for batch in expected:
                    self._store(_texts_of(batch), self._cache)
                yield
            finally:
                self._cache = None

    def forward(
        self, text_field_input: TextFieldTensors, num_wrapping_dims: int = 0, **kwargs: Any
    ) -> Tensor:
        ids, texts = text_field_input["tokens"]["piece_ids"], _texts_of(text_field_input)
        out = torch.zeros(*ids.shape, self.get_output_dim(), device=ids.device)
        if self._cache is None:
            states, unfilled = self.encode(texts), out
        else:
            states = [self._cache[key] for key in self._store(texts, self._cache)]
            own, unfilled = out.tensor_split([self.axes.out_features], dim=2)
            mask = text_field_input["tokens"]["mask"].bool()
            distinct, places = ids[mask].unique(return_inverse=True)
            own[mask] = self._own_vectors(distinct).float()[places]
        for row, of_text in enumerate(states):
            unfilled[row, : len(of_text)] = of_text
        return out

    def encode(self, texts: Sequence[list[int]]) -> list[Tensor]:
        """(pieces, output_dim) for each text."""
        nothing = torch.zeros(0, self.get_output_dim(), device=self.encoder.device)
        by_text = read_in_windows(texts, self.window, self.marks, self._read, PIECES_AT_A_TIME)
        return [torch.cat([nothing, *windows]) for windows in by_text]

    def states_of(self, ids: Tensor, mask: Tensor) -> Tensor:
        """For windows that have their special pieces."""
        every = self.encoder(ids, attention_mask=mask, output_hidden_states=True).hidden_states
        return torch.cat([self._own_vectors(ids), every[len(every) // 2], every[-1]], dim=2)

    def _own_vectors(self, ids: Tensor) -> Tensor:
        return self.axes(self.encoder.get_input_embeddings()(ids))

    def _store(self, texts: Sequence[list[int]], cache: StateCache) -> list[bytes]:
        """Returns their keys. A piece's own vector is the same in any text, so it is not kept."""
        keys = [repr(text).encode() for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in cache}
        # It is faster, and its rounding is far below what dropout does.
        with torch.autocast("cpu", torch.bfloat16, enabled=processor_has_bfloat16()):
            for key, states in zip(new, self.encode(list(new.values())), strict=True):
                cache[key] = states[:, self.axes.out_features :]
        return keys

    def _read(self, windows: Sequence[list[int]]) -> Tensor:
        padding = self.encoder.config.pad_token_id or 0
        ids = pad_sequence(list(map(torch.tensor, windows)), True, -1).to(self.encoder.device)
        return self.states_of(ids.masked_fill(ids < 0, padding), ids >= 0)


@TextFieldEmbedder.register("bimpm_piece_vectors")
class PieceVectors(TextFieldEmbedder):
    """
    A fixed vector for each piece: the encoder's own embedding of it, cut down to its `size` main
    directions. The encoder itself is not kept.

    Registered as a `TextFieldEmbedder` named "bimpm_piece_vectors".
    """

    def __init__(self, model_name: str, size: int = 128, load_weights: bool = True) -> None:
        super().__init__()
        if load_weights:
            encoder = _load_encoder(model_name, load_weights)
            table = _principal_axes(encoder, size, True)(encoder.get_input_embeddings().weight)
        else:
            config = AutoConfig.from_pretrained(model_name, trust_remote_code=False)
            table = torch.zeros(config.vocab_size, size)
        self.vectors = nn.Parameter(table, requires_grad=False)

    def get_output_dim(self) -> int:
        return self.vectors.shape[1]

    def get_frozen_dim(self) -> int:
        return 0 if self.vectors.requires_grad else self.vectors.shape[1]

    def forward(
        self, text_field_input: TextFieldTensors, num_wrapping_dims: int = 0, **kwargs: Any
    ) -> Tensor:
        return nn.functional.embedding(text_field_input["tokens"]["piece_ids"], self.vectors)


def _texts_of(batch: TextFieldTensors) -> list[list[int]]:
    ids, mask = (batch["tokens"][name] for name in ("piece_ids", "mask"))
    return [row[:length] for row, length in zip(ids.tolist(), mask.sum(1).tolist(), strict=True)]


def _load_encoder(model_name: str, load_weights: bool) -> Any:
    try:
        config = AutoConfig.from_pretrained(model_name, trust_remote_code=False)
        if load_weights:
            encoder = AutoModel.from_pretrained(model_name, config=config)
        else:
            encoder = AutoModel.from_config(config)
    except (OSError, ValueError) as error:
        raise cannot_load(model_name, error) from None
    return encoder.float().requires_grad_(False).eval()


def _principal_axes(encoder: Any, size: int, fits: bool) -> nn.Linear:
    """Centres the encoder's embeddings, and turns them onto their `size` main directions."""
    embeddings = encoder.get_input_embeddings().weight
    axes = nn.Linear(embeddings.shape[1], size).requires_grad_(False)
    if fits:
        variances, directions = (
            x.flip(-1)[..., :size] for x in torch.linalg.eigh(embeddings.T.cov())
        )
        axes.weight.zero_()[: len(variances)] = directions.T * _DEVIATION / variances.mean().sqrt()
        axes.bias.copy_(-axes.weight @ embeddings.mean(0))
    return axes
