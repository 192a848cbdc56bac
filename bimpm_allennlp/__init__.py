"""Bilateral multi-perspective matching for AllenNLP. Importing this registers every part."""

from importlib.util import find_spec

if find_spec("allennlp") is None:
    raise ImportError(
        "AllenNLP is not installed. Its own pins do not resolve, so run:\n"
        "  pip install --no-deps allennlp==2.10.1 allennlp-models==2.10.1"
    )

from bimpm_allennlp import repairs
from bimpm_allennlp.commands import (
    collection,
    ensemble,
    explain,
    export,
    init,
    partition,
    plain_errors,
    report,
    serve,
)
from bimpm_allennlp.commands.evaluate import PairEvaluator
from bimpm_allennlp.data.formats import excel, parquet
from bimpm_allennlp.data.formats.source import FileFormat
from bimpm_allennlp.data.indexer import WordIndexer
from bimpm_allennlp.data.loader import PairLoader
from bimpm_allennlp.data.pieces import PieceTokenizer
from bimpm_allennlp.data.readers.pair_reader import PairReader
from bimpm_allennlp.data.readers.quora import QuoraReader
from bimpm_allennlp.data.readers.snli import SnliReader
from bimpm_allennlp.data.readers.trecqa import TrecQaReader
from bimpm_allennlp.data.readers.wikiqa import WikiQaReader
from bimpm_allennlp.data.tokenizer import WordTokenizer
from bimpm_allennlp.losses import Loss, ScoredBatch
from bimpm_allennlp.metrics.ranking import RankingMeasures
from bimpm_allennlp.models.bimpm import BiMPM
from bimpm_allennlp.models.ensemble import Ensemble
from bimpm_allennlp.models.from_cosine import BiMPMFromCosine
from bimpm_allennlp.models.joint_transformer import JointTransformer
from bimpm_allennlp.models.ldc import LexicalDecomposition
from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_allennlp.models.sentence_vectors import SentenceVectorModel
from bimpm_allennlp.modules.backend.choice import plain_torch
from bimpm_allennlp.modules.cnn import CnnSummarizer
from bimpm_allennlp.modules.cosine import MultiPerspectiveCosine
from bimpm_allennlp.modules.lstm import LstmEncoder, LstmSummarizer
from bimpm_allennlp.modules.matcher import BilateralMatcher
from bimpm_allennlp.modules.mean_of_states import MeanOfStates
from bimpm_allennlp.modules.pretrained import EncoderStates, PieceVectors
from bimpm_allennlp.modules.strategies import Comparison, MatchingStrategy
from bimpm_allennlp.modules.word_embedder import WordEmbedder
from bimpm_allennlp.predictors.pair_predictor import PairPredictor
from bimpm_allennlp.training.augmented_loader import AugmentedLoader
from bimpm_allennlp.training.bfloat16 import Bfloat16Trainer
from bimpm_allennlp.training.checkpointer import RecoverableCheckpointer
from bimpm_allennlp.training.decisions import ChooseThreshold
from bimpm_allennlp.training.pair_training import PairTraining, TrainWithHoldOut
from bimpm_runtime import Encoded, Index, InputError, Pair

repairs.apply()
plain_errors.install()
