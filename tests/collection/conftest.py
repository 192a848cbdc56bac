import pytest

import bimpm_runtime
from bimpm_allennlp import PairPredictor
from tests.support import FORMAT_1, SAMPLE, train


@pytest.fixture(scope="session")
def questions():
    rows = (line.split("\t") for line in (SAMPLE / "test.tsv").read_text().splitlines()[1:])
    return list(dict.fromkeys(text for row in rows for text in row[:2]))


@pytest.fixture(scope="session")
def with_states():
    """An export whose index stores its transformer's states."""
    return bimpm_runtime.load(FORMAT_1.with_name("export_1") / "transformer_words")


@pytest.fixture(scope="session")
def custom(tmp_path_factory):
    folder = tmp_path_factory.mktemp("custom")
    # Only like letters can tell this encoder a match.
    words = [x + y + z for x in "twhdc" for y in "aeio" for z in "lsty"]
    rows = [f"{x} {x},{x} a {x},1\n{x} {x},{words[n - 7]} a {x},0\n" for n, x in enumerate(words)]
    (folder / "pairs.csv").write_text("text1,text2,label\n" + "".join(rows))
    settings = {"train_data_path": folder / "pairs.csv", "validation_data_path": None}
    archive = train("custom", folder / "run", dataset_reader__held_out_share=0.4, **settings)
    return PairPredictor.from_path(archive, import_plugins=False)
