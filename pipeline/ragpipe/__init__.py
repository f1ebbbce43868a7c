"""Hybrid retrieval for RAG on Qdrant, Japanese first."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ragpipe.errors import RagpipeError, UsageError
from ragpipe.records import Caller, Document
from ragpipe.search.fusion import Fusion
from ragpipe.search.hits import Hit, SearchResult

if TYPE_CHECKING:
    from ragpipe.index import Index
    from ragpipe.models.language import LanguageModel

__all__ = [
    "Caller",
    "Document",
    "Fusion",
    "Hit",
    "Index",
    "LanguageModel",
    "RagpipeError",
    "SearchResult",
    "UsageError",
]

_ON_FIRST_USE = {"Index": "ragpipe.index", "LanguageModel": "ragpipe.models.language"}


def __getattr__(name: str) -> Any:
    """`--help` and the readers' worker process import this package, and need no engine."""
    if name in _ON_FIRST_USE:
        return getattr(import_module(_ON_FIRST_USE[name]), name)
    raise AttributeError(f"module 'ragpipe' has no attribute {name!r}")
