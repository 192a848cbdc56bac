"""
A saved index. Its `index.json` names the other files and is replaced last, in one step, so a
writer that is killed leaves the earlier index whole.
"""

import json
import os
import re
import secrets
import zlib
from pathlib import Path
from typing import Any, NamedTuple, Optional

import numpy as np
from filelock import FileLock

from bimpm_runtime.collection.contents import Contents, Version
from bimpm_runtime.collection.neighbours import Neighbours
from bimpm_runtime.collection.records import Records
from bimpm_runtime.errors import InputError

FORMAT = 1
MANIFEST, _LOCK = "index.json", "index.lock"
_OUR_FILE = re.compile(r"[0-9a-f]{16}\.(texts|ids|states|rows|graph|draft)")
_RECORDS = ("texts", "ids", "states")
_TOLERANCE = 2e-3  # Far above what another processor changes, and far below what training does.


class Maker(NamedTuple):
    """A model is known by what it makes of some fixed texts, which an export does not change."""

    name: str
    width: int  # of its sentence vectors
    keeps_states: bool
    answers: list[float]

    def is_like(self, other: "Maker") -> bool:
        shapes = [(x.width, x.keeps_states, len(x.answers)) for x in (self, other)]
        return shapes[0] == shapes[1] and np.allclose(self.answers, other.answers, 0, _TOLERANCE)


def read(folder: Path, maker: Maker) -> Contents:
    manifest = _read_manifest(folder)
    try:
        if not (saved := Maker(**manifest["model"])).is_like(maker):
            now = "which has since changed" if saved.name == maker.name else f"not {maker.name}"
            problem = f"was made by the model {saved.name}, {now}"
            raise InputError(f"{problem}. Use that model, or index the texts again", str(folder))
        version = Version(*manifest["version"])
        for path in _rewritten(folder, version):
            if _checksum(path) != manifest["checksums"][path.suffix]:
                raise ValueError(f"{path.name} has been changed")
        return _mapped(folder, version, maker.width)
    except InputError:
        raise
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        if _read_manifest(folder) != manifest:  # A writer has just replaced it.
            return read(folder, maker)
        raise _damaged(folder, error) from None


def write(folder: Path, contents: Contents, maker: Maker, seen: Optional[Version]) -> Contents:
    """Gives what it saved. Any version there but the one last `seen` is another writer's work."""
    refuse_other_files(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        there = Version(*_read_manifest(folder)["version"]) if holds_an_index(folder) else None
        if seen and there and there != seen:
            problem = "has been saved to since it was opened. Open it again, and add your texts"
            raise InputError(problem, str(folder))
        kept = there.of_records if there and there == contents.version else None
        version = Version(kept or secrets.token_hex(8), secrets.token_hex(8))
        for name, records in contents.records.items():
            records.write(folder / f"{version.of_records}.{name}", appends=kept is not None)
        rows, graph = _rewritten(folder, version)
        columns = [contents.originals, *(contents.records[name].ends for name in _RECORDS)]
        np.array(columns, "<i8").tofile(rows)
        contents.neighbours.save(graph)
        _commit(folder, version, maker)
        for path in folder.iterdir():
            if _OUR_FILE.fullmatch(path.name) and path.stem not in version:
                path.unlink()
        return _mapped(folder, version, maker.width)


def holds_an_index(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def refuse_other_files(folder: Path) -> None:
    if holds_an_index(folder):
        _read_manifest(folder)
    elif folder.exists():
        names = [path.name for path in folder.iterdir()] if folder.is_dir() else [folder.name]
        if not all(name == _LOCK or _OUR_FILE.fullmatch(name) for name in names):
            raise InputError(
                "already exists and is not an index, so it is left as it is", str(folder)
            )


def _commit(folder: Path, version: Version, maker: Maker) -> None:
    files, draft = _rewritten(folder, version), folder / f"{version.of_the_rest}.draft"
    checksums = {path.suffix: _checksum(path) for path in files}
    manifest = {"format": FORMAT, "version": version, "checksums": checksums}
    draft.write_text(json.dumps({**manifest, "model": maker._asdict()}))
    for path in (*files, draft):
        with open(path, "r+b") as file:
            os.fsync(file.fileno())
    os.replace(draft, folder / MANIFEST)


def _mapped(folder: Path, version: Version, width: int) -> Contents:
    rows, graph = _rewritten(folder, version)
    originals, *ends = np.fromfile(rows, "<i8").reshape(1 + len(_RECORDS), -1).tolist()
    paths = (folder / f"{version.of_records}.{name}" for name in _RECORDS)
    texts, ids, states = map(Records, paths, ends)
    return Contents(Neighbours(width, graph), originals, texts, ids, states, version)


def _read_manifest(folder: Path) -> dict[str, Any]:
    if not holds_an_index(folder):
        raise InputError(f"is not an index: it has no {MANIFEST}", str(folder))
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        is_newer = manifest["format"] > FORMAT
        names = [] if is_newer else [f"{token}.rows" for token in Version(*manifest["version"])]
    except (KeyError, TypeError, ValueError):
        raise _damaged(folder, f"or else its {MANIFEST} is another program's") from None
    if is_newer:
        raise InputError("has a newer format. Upgrade bimpm-allennlp", str(folder))
    if not all(map(_OUR_FILE.fullmatch, names)):
        raise _damaged(folder, "it names files that are not its own")
    return manifest


def _rewritten(folder: Path, version: Version) -> list[Path]:
    return [folder / f"{version.of_the_rest}.{name}" for name in ("rows", "graph")]


def _checksum(path: Path) -> int:
    return zlib.crc32(np.memmap(path, np.uint8, "r").data if path.stat().st_size else b"")


def _damaged(folder: Path, reason: object) -> InputError:
    return InputError(f"is damaged ({reason!s:.200}). Copy or make it again", str(folder))
