"""A whole model over word vectors as one ONNX graph: what `export-onnx` writes."""

from collections.abc import Mapping, Sequence

import numpy as np

from bimpm_runtime.encoded import Encoded
from bimpm_runtime.layers.transformer import open_graph
from bimpm_runtime.network import Network
from bimpm_runtime.pairs import Words
from bimpm_runtime.text.word_index import PADDING_ID, WordIndex


class GraphNetwork(Network):
    """A text is encoded only as far as its words' ids."""

    batch_size, rows_in_a_job = 32, 1024

    def __init__(
        self,
        graph: bytes,
        vector_ids: Mapping[str, int],
        character_ids: Mapping[str, int],
        threads: int,
    ) -> None:
        self._session, self._index = open_graph(graph), WordIndex(vector_ids, character_ids)
        self.num_labels, self.threads = self._session.get_outputs()[0].shape[1], threads

    def encode(self, texts: Sequence[Words]) -> Encoded:
        ids = self._index(texts)
        layers = [ids["vector_ids"][..., None], ids["spelling_keys"][..., None]]
        return Encoded([*layers, ids["character_ids"]], ids["vector_ids"] != PADDING_ID)

    def compare(self, premises: Encoded, hypotheses: Encoded) -> np.ndarray:
        inputs = {}
        for side, encoded in [("premise", premises), ("hypothesis", hypotheses)]:
            vector_ids, spelling_keys, inputs[f"{side}_character_ids"] = encoded.layers
            inputs[f"{side}_vector_ids"] = vector_ids[..., 0]
            inputs[f"{side}_spelling_keys"] = spelling_keys[..., 0]
        # The export may drop inputs that the model does not use, such as characters.
        used = {x.name: inputs[x.name] for x in self._session.get_inputs()}
        return self._session.run(None, used)[0]
