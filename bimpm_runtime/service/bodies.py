"""What each route takes. A key that is not named here is passed over."""

from typing import Annotated, Any, Optional

from pydantic import BaseModel, Field, FiniteFloat, StrictInt

from bimpm_runtime.collection.index import CANDIDATES_FOR_A_QUERY
from bimpm_runtime.errors import InputError

MOST_TEXTS = 1000
Count = Annotated[StrictInt, Field(ge=1, le=MOST_TEXTS)]


class PairBody(BaseModel):
    premise: str
    hypothesis: str
    id: str | StrictInt | FiniteFloat | None = None


PairBodies = Annotated[list[PairBody], Field(max_length=MOST_TEXTS)]


class SearchBody(BaseModel):
    query: str
    top_k: Count = 10
    candidates: Count = CANDIDATES_FOR_A_QUERY


class RerankBody(BaseModel):
    """Both versions of Cohere's protocol. In the first, a document may be an object."""

    query: str
    documents: Annotated[list[Any], Field(max_length=MOST_TEXTS)]
    top_n: Optional[Annotated[StrictInt, Field(ge=1)]] = None
    rank_fields: Optional[Annotated[list[str], Field(max_length=16)]] = None
    return_documents: Optional[bool] = None

    def text_of(self, place: int) -> str:
        document, fields = self.documents[place], self.rank_fields or ["text"]
        parts = [document.get(x) for x in fields] if isinstance(document, dict) else [document]
        if not all(isinstance(part, str) for part in parts):
            problem = f"must be a string, or an object with a string at each of {fields}"
            raise InputError(f"documents[{place}] {problem}")
        return " ".join(parts)  # type: ignore[arg-type]
