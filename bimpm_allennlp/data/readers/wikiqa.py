from allennlp.data import DatasetReader

from bimpm_allennlp.data.readers.pair_reader import PairReader


@DatasetReader.register("bimpm_wikiqa")
class WikiQaReader(PairReader):
    """
    WikiQA's official TSV; by default, the questions that have a right answer.

    Registered as a `DatasetReader` named "bimpm_wikiqa".
    """

    bare_quotes = True
    default_questions = "answered"
