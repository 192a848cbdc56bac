from allennlp.data import DatasetReader

from bimpm_allennlp.data.readers.pair_reader import PairReader


@DatasetReader.register("bimpm_quora")
class QuoraReader(PairReader):
    """
    Quora question pairs: the paper's partition, which has no header, and the original, Kaggle and
    GLUE files, which have one. Registered as a `DatasetReader` named "bimpm_quora".
    """

    default_column_order = ("label", "premise", "hypothesis", "id")
