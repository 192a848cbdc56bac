import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cohere
import httpx
import pytest
from starlette.testclient import TestClient

from bimpm_runtime.service.app import MOST_BYTES, make_app
from tests.support import allennlp

TEXTS = ["owls see", "the sea is wet", "a list", "it is salty"]
WITHOUT_TORCH = "import sys, bimpm_command; sys.modules['torch'] = None; bimpm_command.main()"


@pytest.fixture(scope="module")
def address(with_states, tmp_path_factory):
    with_states.index(TEXTS, list("abcd")).save(folder := tmp_path_factory.mktemp("index"))
    command = [sys.executable, "-c", WITHOUT_TORCH, "serve", with_states.name, "--index", folder]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIMPM_API_KEY", "secret")
        server = subprocess.Popen([*command, "--port", "0"], stderr=subprocess.PIPE, text=True)
    with server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            yield next(filter(None, found))[0]
        finally:
            server.kill()


@pytest.fixture(scope="module")
def client(address):
    with httpx.Client(base_url=address, headers={"Authorization": "Bearer secret"}) as client:
        yield client


def test_coheres_clients_rerank(address, with_states):
    expected = [(x["index"], pytest.approx(x["score"])) for x in with_states.rank("owl", TEXTS, 3)]
    first, second = (kind("secret", base_url=address) for kind in (cohere.Client, cohere.ClientV2))
    objects = [dict(zip("ab", text.split(" ", 1), strict=True)) for text in TEXTS]
    replies = [
        second.rerank(model="any", query="owl", documents=TEXTS, top_n=3),
        first.rerank(query="owl", documents=objects, top_n=3, rank_fields=["a", "b"]),
        first.rerank(query="owl", documents=TEXTS, top_n=3, return_documents=True),
    ]
    for reply in replies:
        assert [(x.index, x.relevance_score) for x in reply.results] == expected
    assert [x.document.text for x in reply.results] == [TEXTS[n] for n, _ in expected]
    with pytest.raises(cohere.BadRequestError, match="at most 1000 items"):
        second.rerank(model="any", query="owl", documents=["a"] * 1001)
    with pytest.raises(cohere.UnauthorizedError):
        cohere.ClientV2("wrong", base_url=address).rerank(model="any", query="a", documents=["a"])


def test_each_of_many_clients_gets_its_own_answer(client, with_states, questions):
    index = with_states.index(TEXTS, list("abcd"))

    def ask(text):
        pair = {"premise": text, "hypothesis": "owls", "id": text}
        bodies = ("/predict", pair), ("/predict", [pair]), ("/search", {"query": text, "top_k": 2})
        return [client.post(route, json=body).json() for route, body in bodies]

    with ThreadPoolExecutor(16) as pool:
        for text, replies in zip(questions[:32], pool.map(ask, questions[:32]), strict=True):
            answer = {"id": text, **with_states.predict(text, "owls")}
            hits = [{**x, "text": TEXTS[x["index"]]} for x in index.search(text, 2)]
            assert replies == [answer, [answer], {"results": hits}]


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("/predict", '{"premise": "a"}', 400, "hypothesis: Field required"),
        ("/predict", '[{"premise": "a", "hypothesis": 1}]', 400, "0.hypothesis: .* string"),
        ("/predict", '{"premise": ', 400, "JSON"),
        ("/predict", "", 400, "the body"),
        ("/search", '{"query": "a", "top_k": true}', 400, "top_k"),
        (
            "/v1/rerank",
            '{"query": "a", "documents": ["a", {"title": "b"}]}',
            400,
            r"documents\[1\]",
        ),
        (
            "/v2/rerank",
            '{"query": "a", "documents": ["%s"]}' % ("a " * 5000),
            400,
            r"documents\[0\] has more",
        ),
        ("/v2/rerank", " " * (MOST_BYTES + 1), 413, "more than 8,388,608 bytes"),
        ("/nowhere", "{}", 404, "Not Found"),
    ],
    ids=range(9),
)
def test_a_bad_request_is_told_its_cause(client, route, body, status, cause):
    reply = client.post(route, content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == status
    assert re.search(cause, reply.text)


def test_only_the_health_check_needs_no_key(address):
    assert httpx.get(f"{address}/health").json() == {"status": "ok"}
    assert httpx.post(f"{address}/search", json={"query": "owls"}).status_code == 401


def test_with_no_key_it_is_for_loopback_alone(with_states, monkeypatch):
    local = TestClient(make_app(with_states), "http://localhost")
    assert "--index" in local.post("/search", json={"query": "a"}).json()["message"]
    assert local.get("/health", headers={"Host": "elsewhere.test"}).status_code == 400
    assert (
        local.post(
            "/predict",
            content='{"premise": "a", "hypothesis": "b"}',
            headers={"Content-Type": "text/plain"},
        ).status_code
        == 415
    )
    monkeypatch.setenv("BIMPM_API_KEY", " ")
    monkeypatch.setattr("uvicorn.run", pytest.fail)
    for host in "0.0.0.0", "::", "":
        with pytest.raises(SystemExit, match="first put a secret key in BIMPM_API_KEY"):
            allennlp("serve", with_states.name, "--host", host)
