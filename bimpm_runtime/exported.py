"""An exported folder. It holds data alone: no code, and no pickle."""

import json
import os
from dataclasses import asdict
from hashlib import blake2b
from pathlib import Path
from typing import Any, Optional

import numpy as np

from bimpm_runtime.columns import Columns
from bimpm_runtime.decision import Decision
from bimpm_runtime.errors import InputError
from bimpm_runtime.graph_network import GraphNetwork
from bimpm_runtime.layers.part import Part, name_of, put_together, taken_apart
from bimpm_runtime.network import KernelNetwork, Network
from bimpm_runtime.pairs import Pair, Words
from bimpm_runtime.scorer import PairScorer
from bimpm_runtime.text.pieces import PieceSplitter
from bimpm_runtime.text.splitter import WordSplitter
from bimpm_runtime.workers import usable_cores

FORMAT = 1
SETTINGS_FILE, WEIGHTS_FILE, GRAPH_FILE = "text.json", "weights.npz", "model.onnx"
Splitter = WordSplitter | PieceSplitter


class ExportedModel(PairScorer):
    """What `load` gives. It is pickled as the name of its folder."""

    def __init__(
        self,
        folder: str | os.PathLike,
        threads: Optional[int] = None,
        threshold: Optional[float] = None,
        precision: Optional[float] = None,
        checksum: Optional[str] = None,
    ) -> None:
        if threads is not None and not (isinstance(threads, int) and threads >= 1):
            raise InputError(f"threads must be a whole number, 1 or more, not {threads!r}")
        settings = _read_settings(folder := Path(folder))
        if checksum not in (None, settings["checksum"]):
            raise InputError("now holds another model than the one that was pickled", str(folder))
        self.name = str(folder)
        self._arguments = folder.resolve(), threads, threshold, precision, settings["checksum"]
        kind = PieceSplitter if "definition" in settings["splitter"] else WordSplitter
        self._splitter: Splitter = kind(**settings["splitter"])
        self.columns = Columns(*map(_frozen, settings["columns"]))
        try:
            self._network = _open_network(folder, settings, threads or usable_cores())
        except (ImportError, MemoryError, PermissionError):
            raise
        except Exception as error:  # NumPy, zipfile and ONNX Runtime each have their own.
            raise _damaged(folder, error) from error
        decision = Decision(**settings["decision"])
        if not len(decision.labels) == len(decision.offsets) == self._network.num_labels:
            raise _damaged(folder, "its labels are not its model's")
        self._decision = decision.as_asked(threshold, precision)

    def __reduce__(self) -> tuple:
        return type(self), self._arguments

    @property
    def decision(self) -> Decision:
        return self._decision

    @property
    def network(self) -> Network:
        return self._network

    def split(self, text: str) -> Words:
        return self._splitter.split(text)

    def check_length(self, pair: Pair[Words], path: Optional[str]) -> None:
        self._network.check_length(pair, path)


def load(
    folder: str | os.PathLike,
    threads: Optional[int] = None,
    threshold: Optional[float] = None,
    precision: Optional[float] = None,
) -> ExportedModel:
    """An exported model, with the verbs of `PairPredictor`. By default, it uses every core."""
    return ExportedModel(folder, threads, threshold, precision)


def save_layers(folder: Path, model: Part, scorer: PairScorer, splitter: Splitter) -> None:
    arrays: dict[str, Any] = {}
    described = taken_apart(model, arrays)
    np.savez(folder / WEIGHTS_FILE, **arrays)
    _write_settings(folder, scorer, splitter, model=described, arrays=sorted(arrays))


def save_graph(
    folder: Path, graph: bytes, index: Any, scorer: PairScorer, splitter: Splitter
) -> None:
    (folder / GRAPH_FILE).write_bytes(graph)
    ids = {"vector_ids": index.vector_ids, "character_ids": index.character_ids}
    _write_settings(folder, scorer, splitter, graph_checksum=_checksum(graph), **ids)


def _write_settings(folder: Path, scorer: PairScorer, splitter: Splitter, **model: Any) -> None:
    common = {"decision": asdict(scorer.decision), "splitter": splitter.settings()}
    settings = {"format": FORMAT, **common, "columns": scorer.columns, **model}
    checksum = _checksum(json.dumps(settings).encode())
    (folder / SETTINGS_FILE).write_text(json.dumps({**settings, "checksum": checksum}))


def _read_settings(folder: Path) -> dict[str, Any]:
    if not (folder / SETTINGS_FILE).is_file():
        problem = f"is not an exported folder: it has no {SETTINGS_FILE}"
        raise InputError(f"{problem}. Write one with `bimpm-allennlp export`", str(folder))
    try:
        settings = dict(json.loads((folder / SETTINGS_FILE).read_bytes()))
        is_newer = settings.get("format", 0) > FORMAT
    except (ValueError, TypeError, RecursionError) as error:
        raise _damaged(folder, error) from None
    if is_newer:
        raise InputError("has a newer format. Upgrade bimpm-allennlp", str(folder))
    if (folder / "bimpm_text").is_dir():
        raise InputError("carries its own code: use its `bimpm_text`", str(folder))
    checksum = settings.pop("checksum", None)
    if checksum != _checksum(json.dumps(settings).encode()):
        raise _damaged(folder, f"{SETTINGS_FILE} has been changed")
    return {**settings, "checksum": checksum}


def _open_network(folder: Path, settings: dict[str, Any], threads: int) -> Network:
    if "model" in settings:
        with np.load(folder / WEIGHTS_FILE) as file:
            arrays = dict(file)
        if sorted(arrays) != settings["arrays"] or any(x != name_of(arrays[x]) for x in arrays):
            raise ValueError(f"{WEIGHTS_FILE} has been changed, or is another model's")
        return KernelNetwork(put_together(settings["model"], arrays), threads)
    if _checksum(graph := (folder / GRAPH_FILE).read_bytes()) != settings["graph_checksum"]:
        raise ValueError(f"{GRAPH_FILE} has been changed")
    return GraphNetwork(graph, settings["vector_ids"], settings["character_ids"], threads)


def _checksum(content: bytes) -> str:
    return blake2b(content, digest_size=12).hexdigest()


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _damaged(folder: Path, reason: object) -> InputError:
    return InputError(f"is damaged ({reason!s:.200}). Copy or export it again", str(folder))
