import os
import socket
import threading
from contextlib import nullcontext
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from allennlp.common import file_utils, plugins
from allennlp.predictors import Predictor
from hypothesis import settings
from transformers import BertConfig, BertModel, BertTokenizerFast

from bimpm_allennlp import plain_torch
from tests.support import ROOT, train

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder of the real benchmarks; see docs/data.md")
    parser.addoption("--plain-torch", action="store_true", help="switches the kernels off")


@pytest.fixture(scope="session", autouse=True)
def _back_end(request):
    with plain_torch() if request.config.getoption("--plain-torch") else nullcontext():
        yield


@pytest.fixture(scope="session")
def data(request):
    if not request.config.getoption("--data"):
        pytest.skip("needs the real benchmarks: make test DATA=folder")
    return (request.config.invocation_params.dir / request.config.getoption("--data")).resolve()


@pytest.fixture(scope="session", autouse=True)
def _in_checkout_and_offline():
    resolve = socket.getaddrinfo

    def only_loopback(host, *args, **kwargs):
        assert host in ("127.0.0.1", "localhost", socket.gethostname()), f"a test reached {host}"
        return resolve(host, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        patch.setattr(socket, "getaddrinfo", only_loopback)
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session", autouse=True)
def _allennlp_walked_once(_in_checkout_and_offline):
    """Each command and each `from_path` would spend half a second on modules that it has."""
    plugins.import_plugins()
    with patch.object(plugins, "import_module_and_submodules"):
        yield


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A folder, and the loopback address that serves it."""
    monkeypatch.setattr(file_utils, "CACHE_DIRECTORY", str(tmp_path / "cache"))
    (folder := tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield folder, f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's archive, trained exactly as shipped."""
    return train("demo", tmp_path_factory.mktemp("demo"), tiny=False)


@pytest.fixture(scope="session")
def quora(tmp_path_factory):
    """A tiny archive with every part of the paper's model."""
    return train("quora", tmp_path_factory.mktemp("quora"))


@pytest.fixture(scope="session")
def predictor(demo):
    return Predictor.from_path(demo)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    pieces = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "?",
        *"abcdehilostwy",
        *(f"##{x}" for x in "aehlstwy"),
    ]
    (folder / "vocab.txt").write_text("\n".join(pieces))
    BertTokenizerFast(str(folder / "vocab.txt"), model_max_length=512).save_pretrained(folder)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    BertModel(BertConfig(len(pieces), num_hidden_layers=1, **sizes)).save_pretrained(folder)
    return folder
