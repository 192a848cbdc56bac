"""One config at one seed: its settings, its training and its record."""

import json
import logging
import time
from dataclasses import dataclass, replace
from functools import cache, cached_property
from hashlib import blake2b, file_digest
from pathlib import Path
from typing import Any, Optional

from allennlp.commands.train import train_model
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import DataLoader
from allennlp.models.archival import Archive, load_archive
from allennlp.predictors import Predictor
from allennlp.training.util import evaluate

from bimpm_allennlp.archives.ensemble import write_ensemble
from reproduction.benchmarks import Benchmark, benchmark_of

CONFIGS = Path(__file__).parents[1] / "training_configs"
ENSEMBLE, ENSEMBLE_SIZE = "snli_ensemble", 4
_TIMED_PAIRS = 2000
Record = dict[str, Any]


@dataclass
class Run:
    name: str
    seed: int
    models: Path  # the folder of every run's own folder
    data: Optional[Path] = None
    vectors: Optional[Path] = None

    def __str__(self) -> str:
        return f"{self.name}, seed {self.seed}"

    @property
    def archive(self) -> Path:
        return self.models / self.name / f"seed-{self.seed}" / "model.tar.gz"

    @cached_property
    def settings(self) -> dict[str, Any]:
        file = CONFIGS / f"{'snli' if self.name == ENSEMBLE else self.name}.jsonnet"
        settings = Params.from_file(file).as_dict(quiet=True)
        settings.update(dict.fromkeys(["random_seed", "numpy_seed", "pytorch_seed"], self.seed))
        if self.data:
            train, dev, _ = benchmark_of(settings).files_in(self.data)
            settings.update(train_data_path=train, validation_data_path=dev)
        if self.vectors and "pretrained_file" in settings["model"].get("embedder", {}):
            settings["model"]["embedder"]["pretrained_file"] = str(self.vectors)
        return settings

    @property
    def benchmark(self) -> Benchmark:
        return benchmark_of(self.settings)

    @property
    def test_file(self) -> str:
        if self.data:
            return self.benchmark.files_in(self.data)[2]
        return "test".join(self.settings["validation_data_path"].rsplit("dev", 1))

    @cached_property
    def fingerprint(self) -> str:
        """Of the settings and of what the local files hold, wherever they are."""
        text = json.dumps([self.settings, self.test_file], sort_keys=True)
        local = self.benchmark.files_in(self.data) if self.data else []
        for path in local + [str(self.vectors)] * bool(self.vectors):
            text = text.replace(json.dumps(path), _digest(path, Path(path).stat().st_mtime_ns))
        return blake2b(text.encode(), digest_size=8).hexdigest()

    @property
    def members(self) -> list["Run"]:
        seeds = range(1, ENSEMBLE_SIZE + 1) if self.name == ENSEMBLE else ()
        return [replace(self, name="snli", seed=seed) for seed in seeds]

    def is_trained(self) -> bool:
        """An interrupted run has an archive too, but it still has its checkpoints."""
        return self.archive.exists() and not any(self.archive.parent.glob("*.th"))

    def finish(self) -> Record:
        """Trains or resumes if need be, and then scores the archive."""
        logging.getLogger().handlers.clear()
        minutes = None
        if self.members:
            for member in self.members:
                member._train()
            write_ensemble([str(member.archive) for member in self.members], self.archive)
        else:
            minutes = self._train()
        archive: Any = load_archive(self.archive, cuda_device=-1)
        pairs = archive.dataset_reader.read_labelled_pairs(self.settings["train_data_path"])
        return {
            "config": self.name,
            "seed": self.seed,
            "fingerprint": self.fingerprint,
            "benchmark": self.benchmark.title,
            "training_pairs": sum(1 for _ in pairs),
            "parameters": sum(x.numel() for x in archive.model.parameters() if x.requires_grad),
            "training_minutes": minutes,
            "dev": self._score(archive, self.settings["validation_data_path"]),
            # As in the paper, the Quora ablations are compared on dev.
            "test": None
            if self.name.startswith("ablations/quora")
            else self._score(archive, self.test_file),
        }

    def pairs_per_second(self) -> int:
        predictor: Any = Predictor.from_path(self.archive, import_plugins=False)
        file = self.settings["validation_data_path"]
        pairs = [x[:2] for x in predictor.reader.read_pairs(file)][:_TIMED_PAIRS]
        predictor.predict("Loads the kernels", "before the clock starts")
        start = time.perf_counter()
        predictor.predict_many(pairs)
        return round(len(pairs) / (time.perf_counter() - start))

    def _train(self) -> Optional[float]:
        """The minutes of processor time, if the whole training happened now."""
        folder = self.archive.parent
        self._claim(folder)
        if self.is_trained():
            return None
        resumes = any(folder.glob("training_state_*"))
        start = time.process_time()
        params = Params(self.settings).duplicate()
        train_model(params, folder, recover=resumes, force=not resumes, file_friendly_logging=True)
        for checkpoint in sorted(folder.glob("*.th"), reverse=True):  # Training states first.
            checkpoint.unlink()
        return None if resumes else round((time.process_time() - start) / 60, 1)

    def _claim(self, folder: Path) -> None:
        """A file beside the folder tells which settings and data it is for."""
        claim = folder.with_suffix(".fingerprint")
        if folder.exists() and not (claim.exists() and claim.read_text() == self.fingerprint):
            raise ConfigurationError(
                f"{folder} is from other settings or data: move it, or change --models"
            )
        folder.parent.mkdir(parents=True, exist_ok=True)
        claim.write_text(self.fingerprint)

    def _score(self, archive: Archive, file: str) -> dict[str, float]:
        settings = Params(self.settings["validation_data_loader"]).duplicate()
        reader = archive.validation_dataset_reader
        loader = DataLoader.from_params(settings, reader=reader, data_path=file)
        loader.index_with(archive.model.vocab)
        measures = evaluate(archive.model, loader)
        return {name: round(measures[name], 5) for name in self.benchmark.measures}


@cache
def _digest(path: str, _modified: int) -> str:
    with open(path, "rb") as file:
        return file_digest(file, blake2b).hexdigest()
