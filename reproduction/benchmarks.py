from dataclasses import dataclass
from pathlib import Path
from typing import Any

from allennlp.common.checks import ConfigurationError


@dataclass(frozen=True)
class Benchmark:
    title: str
    files: tuple[str, str, str]  # train, dev and test, in a local folder
    measures: tuple[str, ...]
    training_pairs: int  # in the whole training set, after the reader's filter

    def files_in(self, folder: Path) -> list[str]:
        """Each may also be gzipped."""
        found = []
        for name in self.files:
            paths = [x for x in (folder / name, folder / f"{name}.gz") if x.is_file()]
            if not paths:
                raise ConfigurationError(f"{folder / name}: there is no such file")
            found.append(str(paths[0]))
        return found


def _files(pattern: str, train: str = "train") -> tuple[str, str, str]:
    return pattern % train, pattern % "dev", pattern % "test"


BY_READER = {
    "QuoraReader": Benchmark("Quora", _files("quora/%s.tsv"), ("accuracy",), 384_348),
    "SnliReader": Benchmark("SNLI", _files("snli/%s.jsonl"), ("accuracy",), 549_367),
    "TrecQaReader": Benchmark(
        "TREC-QA", _files("trecqa/%s.xml", "train-all"), ("map", "mrr"), 53_417
    ),
    "WikiQaReader": Benchmark("WikiQA", _files("wikiqa/%s.tsv"), ("map", "mrr"), 8_672),
}


def benchmark_of(settings: dict[str, Any]) -> Benchmark:
    reader = settings["dataset_reader"]["type"].split(".")[-1]
    if reader not in BY_READER:
        raise ConfigurationError(f"a config with {reader} is not for one of the four benchmarks")
    return BY_READER[reader]
