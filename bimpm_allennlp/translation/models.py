from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data.token_indexers import PretrainedTransformerMismatchedIndexer
from allennlp.modules.text_field_embedders import BasicTextFieldEmbedder
from allennlp.modules.token_embedders import PretrainedTransformerMismatchedEmbedder
from torch import Tensor

from bimpm_allennlp.data.indexer import WordIndexer
from bimpm_allennlp.data.pieces import PieceIndexer, marks_of
from bimpm_allennlp.data.readers.pair_reader import PairReader
from bimpm_allennlp.models.bimpm import BiMPM
from bimpm_allennlp.models.ensemble import Ensemble
from bimpm_allennlp.models.from_cosine import BiMPMFromCosine
from bimpm_allennlp.models.joint_transformer import JointTransformer
from bimpm_allennlp.modules.pretrained import EncoderStates, PieceVectors
from bimpm_allennlp.modules.word_embedder import CHARACTERS, VECTORS, WordEmbedder
from bimpm_allennlp.translation import layers
from bimpm_allennlp.translation.encoder_graph import EncoderGraph, can_be_written
from bimpm_allennlp.translation.layers import UntranslatableError, array, exactly
from bimpm_allennlp.translation.tracing import trace
from bimpm_runtime.layers import fixed_words, joint, models
from bimpm_runtime.layers.part import Part
from bimpm_runtime.layers.transformer import PieceStates, Transformer, WordStates

_PIECES_AT_A_TIME = 512


@dataclass
class Translator:
    reader: PairReader
    may_trace: bool = False  # an encoder that is not BERT-like, which takes many seconds
    in_8_bits: bool = False

    def model(self, model: Any) -> Part:
        exactly(model, BiMPM, BiMPMFromCosine, Ensemble, JointTransformer)
        if isinstance(model, Ensemble):
            decisions = [member.decision for member in model.members]
            slopes = [float(x.slope) for x in decisions]
            offsets = [list(map(float, x.offsets)) for x in decisions]
            return models.Ensemble(list(map(self.model, model.members)), slopes, offsets)
        if isinstance(model, JointTransformer):
            return self._joint(model)
        head = [*layers.feed_forward(model.head), layers.dense(model.output)]
        verdict = models.Verdict(
            layers.matchers(model.matchers),
            layers.aggregator(model.aggregator),
            head,
            bool(model.symmetric),
        )
        encoders = list(map(layers.encoder, model.encoders))
        line = layers.dense(model.line) if isinstance(model, BiMPMFromCosine) else None
        return models.BiMPM(self._embedder(model), encoders, verdict, line)

    def _embedder(self, model: BiMPM) -> Any:
        embedder = model.embedder
        exactly(embedder, WordEmbedder, PieceVectors, EncoderStates, BasicTextFieldEmbedder)
        if isinstance(embedder, WordEmbedder):
            self._indexer(WordIndexer)
            return _word_vectors(embedder, model.vocab)
        if isinstance(embedder, BasicTextFieldEmbedder):
            return self._word_states(embedder)
        ids = self._indexer(PieceIndexer).ids
        if isinstance(embedder, PieceVectors):
            vectors = array(embedder.vectors)
            return fixed_words.PieceVectors(_in_order(ids, len(vectors)), vectors)

        def outputs(graph: EncoderGraph) -> list[str]:
            every, own = graph.hidden_states, graph.dense(graph.words, embedder.axes)
            return [graph.side_by_side(own, every[len(every) // 2], every[-1])]

        transformer = self._transformer(
            self._graph(embedder, embedder.encoder, outputs, embedder.states_of),
            embedder.get_output_dim(),
            embedder.marks,
            embedder.window,
        )
        pieces = _in_order(ids, embedder.encoder.config.vocab_size)
        return PieceStates(pieces, transformer, embedder.num_layers)

    def _word_states(self, embedder: BasicTextFieldEmbedder) -> WordStates:
        indexer = self._indexer(PretrainedTransformerMismatchedIndexer)
        words = exactly(_only(embedder._token_embedders), PretrainedTransformerMismatchedEmbedder)
        pieces, longest = words._matched_embedder, indexer._matched_indexer._max_length
        if words.sub_token_mode != "avg" or pieces._scalar_mix is not None or longest is None:
            raise UntranslatableError("these settings of the transformer's embedder")
        encoder, marks = pieces.transformer_model, marks_of(indexer._tokenizer)
        graph = self._graph(
            encoder,
            encoder,
            lambda x: x.hidden_states[-1:],
            lambda ids, mask: encoder(ids, mask)[0],
        )
        window = longest - sum(map(len, marks))
        transformer = self._transformer(graph, words.get_output_dim(), marks, window)
        return WordStates(indexer._tokenizer.backend_tokenizer.to_str(), transformer)

    def _joint(self, model: JointTransformer) -> joint.JointTransformer:
        indexer, whole = self._indexer(PretrainedTransformerMismatchedIndexer), model.transformer
        if whole.config.model_type != "bert" or not can_be_written(whole):
            raise UntranslatableError(f"a cross-encoder of the kind {whole.config.model_type}")
        graph = EncoderGraph(whole.bert, self.in_8_bits, has_types=True)
        scores = graph.scores(whole.bert.pooler.dense, whole.classifier)
        marks = marks_of(indexer._tokenizer)
        transformer = self._transformer(
            graph.finish(graph.hidden_states[-1], scores),
            whole.config.hidden_size,
            marks,
            whole.config.max_position_embeddings - sum(map(len, marks)),
        )
        verdict, count = None, len(model.labels)
        if model.matcher is not None:
            parts = layers.matchers([model.matcher]), layers.aggregator(model.aggregator)
            verdict = models.Verdict(*parts, [layers.dense(model.output)])
        weights = array(model.scored_label) if count == 2 else np.ones(count, np.float32)
        tokenizer = indexer._tokenizer.backend_tokenizer.to_str()
        return joint.JointTransformer(tokenizer, transformer, weights, verdict)

    def _graph(
        self, owner: Any, encoder: Any, outputs: Callable, states_of: Callable[..., Tensor]
    ) -> bytes:
        """`outputs` picks from a written graph what `states_of(ids, mask)` gives in torch."""
        if can_be_written(encoder):
            graph = EncoderGraph(encoder, self.in_8_bits)
            return graph.finish(*outputs(graph))
        if self.in_8_bits:
            raise ConfigurationError("only an encoder like BERT or RoBERTa exports in 8 bits")
        if not self.may_trace:
            raise UntranslatableError(f"an encoder of the kind {encoder.config.model_type}")

        def states(ids: Tensor, lengths: Tensor) -> Tensor:
            return states_of(ids.long(), torch.arange(ids.shape[1]) < lengths[:, None])

        ids, lengths = torch.full((2, 5), 5).int(), torch.tensor([5, 3]).int()
        inputs = {"ids": (ids, ["batch", "pieces"]), "lengths": (lengths, ["batch"])}
        return trace(owner, states, inputs, "states")

    def _transformer(self, graph: bytes, width: int, marks: Any, window: int) -> Transformer:
        # Rounding to 8 bits takes its scale from the whole batch, so there each text goes alone.
        at_a_time = 1 if self.in_8_bits else _PIECES_AT_A_TIME
        return Transformer(graph, width, marks[0], marks[1], window, at_a_time)

    def _indexer(self, kind: type) -> Any:
        return exactly(_only(self.reader.token_indexers), kind)


def _word_vectors(embedder: WordEmbedder, vocab: Any) -> fixed_words.WordVectors:
    words, characters = (
        _in_order(vocab.get_token_to_index_vocabulary(x), vocab.get_vocab_size(x))
        for x in (VECTORS, CHARACTERS)
    )
    fixed = words, array(embedder.vectors), array(embedder.spelling_parts), characters
    if embedder.character_encoder is None:
        return fixed_words.WordVectors(*fixed)
    encoder = layers.last_states(embedder.character_encoder)
    return fixed_words.WordVectors(*fixed, array(embedder.characters.weight), encoder)


def _in_order(ids: Mapping[str, int], count: int) -> list[str]:
    """An encoder may have spare rows, which no piece names."""
    names = {number: name for name, number in ids.items()}
    return [names.get(number, "") for number in range(count)]


def _only(parts: Mapping[str, Any]) -> Any:
    if len(parts) != 1:
        raise UntranslatableError("several token indexers")
    return next(iter(parts.values()))
