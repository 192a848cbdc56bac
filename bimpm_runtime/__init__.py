"""All that scoring needs, with neither torch nor AllenNLP."""

from bimpm_runtime.collection.index import Index
from bimpm_runtime.encoded import Encoded
from bimpm_runtime.errors import InputError
from bimpm_runtime.exported import load
from bimpm_runtime.pairs import Pair
from bimpm_runtime.scorer import PairScorer

__all__ = ["Encoded", "Index", "InputError", "Pair", "PairScorer", "load"]
