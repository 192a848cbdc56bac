import json
import secrets
import uuid
from collections.abc import Callable
from typing import Annotated, Any, Optional

from anyio import CapacityLimiter, to_thread
from fastapi import Body, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from bimpm_runtime.collection.index import Index
from bimpm_runtime.errors import InputError
from bimpm_runtime.pairs import Pair
from bimpm_runtime.scorer import Answer, PairScorer
from bimpm_runtime.service.bodies import PairBodies, PairBody, RerankBody, SearchBody

MOST_BYTES = 8 * 2**20
_TOO_LARGE = f"the body has more than {MOST_BYTES:,} bytes"
_PAIRS: TypeAdapter = TypeAdapter(PairBodies)


def make_app(
    model: PairScorer,
    index: Optional[Index] = None,
    key: Optional[str] = None,
    host: str = "127.0.0.1",
) -> FastAPI:
    """With no `key`, it answers only to a loopback name, so that no web page can reach it."""
    app = FastAPI(openapi_url=None)
    # More would only share the same cores, and answer in no fair order.
    turns = CapacityLimiter(model.network.threads)

    async def in_turn(work: Callable[[], Any]) -> Response:
        return _reply(await to_thread.run_sync(work, limiter=turns))

    @app.get("/health")
    async def health() -> Response:
        return _reply({"status": "ok"})

    @app.post("/predict")
    async def predict(body: Annotated[Any, Body()]) -> Response:
        if isinstance(body, list):
            pairs = list(map(vars, _PAIRS.validate_python(body)))
            return await in_turn(lambda: model.predict_many(pairs))
        pair = PairBody.model_validate(body, from_attributes=True)
        request = Pair(pair.premise, pair.hypothesis, id=pair.id)
        return await in_turn(lambda: model.answer(request))

    @app.post("/search")
    async def search(body: SearchBody) -> Response:
        if index is None:
            raise HTTPException(404, "there is no index to search: start the service with --index")
        return await in_turn(lambda: _searched(index, body))

    @app.post("/rerank")
    @app.post("/v1/rerank")
    @app.post("/v2/rerank")
    async def rerank(body: RerankBody) -> Response:
        return await in_turn(lambda: _reranked(model, body))

    for kind in (InputError, HTTPException, RequestValidationError, ValidationError):
        app.add_exception_handler(kind, _refusal)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BYTES)
    app.add_middleware(_Door, key=key)
    if not key:
        app.add_middleware(TrustedHostMiddleware, ["localhost", "127.0.0.1", "[::1]", host])
    return app


def _searched(index: Index, body: SearchBody) -> Answer:
    hits = index.search(body.query, body.top_k, body.candidates)
    return {"results": [{**hit, "text": index.text(hit["index"])} for hit in hits]}


def _reranked(model: PairScorer, body: RerankBody) -> Answer:
    texts = list(map(body.text_of, range(len(body.documents))))
    (low, high), results = model.decision.scale or (0, 1), []
    for hit in model.rank(body.query, texts, body.top_n):
        results.append(
            {"index": hit["index"], "relevance_score": (hit["score"] - low) / (high - low)}
        )
        if body.return_documents:
            document = body.documents[hit["index"]]
            results[-1]["document"] = {"text": document} if isinstance(document, str) else document
    return {"id": str(uuid.uuid4()), "results": results}


def _reply(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(json.dumps(content), status, headers, "application/json")


async def _refusal(request: Request, error: Exception) -> Response:
    """In the form that Cohere's clients show."""
    if isinstance(error, HTTPException):
        message = _TOO_LARGE if error.status_code == 413 else error.detail
        return _reply({"message": message}, error.status_code, error.headers)
    if not isinstance(error, RequestValidationError | ValidationError):
        return _reply({"message": str(error).replace("candidates[", "documents[")}, 400)
    if "json" not in request.headers.get("content-type", "").lower():
        return _reply({"message": "send JSON, with the header Content-Type: application/json"}, 415)
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return _reply({"message": f"the body is not JSON, at character {first['loc'][-1]}"}, 400)
    place = ".".join(str(part) for part in first["loc"] if part != "body") or "the body"
    return _reply({"message": f"{place}: {first['msg']}"}, 400)


class _Door:
    """Refuses what it can by the headers, before any of the body is read."""

    def __init__(self, app: ASGIApp, key: Optional[str]) -> None:
        self._app, self._key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        refusal = None if is_open else self._refusal(Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Optional[Response]:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(given.encode("latin-1"), (self._key or "").encode())
        if self._key and not (is_right and scheme.lower() == "bearer"):
            problem = "the key is missing or wrong. Send the header Authorization: Bearer KEY"
            return _reply({"message": problem}, 401, {"WWW-Authenticate": "Bearer"})
        is_large = int(headers.get("content-length", 0)) > MOST_BYTES
        return _reply({"message": _TOO_LARGE}, 413) if is_large else None
