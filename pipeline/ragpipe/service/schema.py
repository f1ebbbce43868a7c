"""The bodies of requests and responses, from which the OpenAPI description is made."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ragpipe.search.options import BUDGET
from ragpipe.service.keys import Identity
from ragpipe.service.options import LONGEST_QUERY, Options

QueryText = Annotated[str, Field(min_length=1, max_length=LONGEST_QUERY, examples=["有給はいつから取れますか？"])]
Budget = Annotated[int, Field(ge=50, le=100_000, description=BUDGET.help)]
Link = Annotated[str | None, Field(description="The original file, if the server was given --files-url.")]


class Asking(Options):
    caller: Identity | None = Field(default=None, description="A part of the key's identity, or any for a trusted key.")


class Question(Asking):
    model_config = ConfigDict(extra="forbid")

    query: QueryText


class SearchRequest(Question):
    snippets: bool = Field(default=False, description="Add each hit's snippet, as [text, is a matched word] pairs.")


class ContextRequest(Question):
    budget: Budget = BUDGET.default


class Hit(BaseModel):
    rank: int
    id: str
    doc_id: str
    score: float
    title: str
    text: str
    source: str
    headings: list[str]
    location: str
    chunk: int
    start: int
    metadata: dict[str, Any]
    recognised: bool
    copies: list[str]
    url: Link = None
    explanation: dict[str, Any] | None = None
    snippet: list[tuple[str, bool]] | None = None


class SearchResponse(BaseModel):
    query: str
    hits: list[Hit]
    timings_ms: dict[str, float]
    hints: list[str] = []


class Passage(BaseModel):
    number: int
    doc_id: str
    source: str
    location: str
    heading: str
    text: str
    start: int
    end: int


class ContextResponse(BaseModel):
    query: str
    context: str
    tokens: int
    passages: list[Passage]
    timings_ms: dict[str, float]


class Section(BaseModel):
    start: int
    headings: list[str]
    location: str
    recognised: bool


class Document(BaseModel):
    """Offsets into `text` count Unicode code points."""

    doc_id: str
    title: str
    source: str
    metadata: dict[str, Any]
    text: str
    sections: list[Section]
    marks: list[tuple[int, int]] = Field(description="The start and end of each word of `query` near `start`.")
    url: Link = None


class Facets(BaseModel):
    folders: list[str]
    types: list[str]


class Health(BaseModel):
    status: Literal["ok"]
    dense: bool
    answers: bool
    keys: bool


class Error(BaseModel):
    error: str
