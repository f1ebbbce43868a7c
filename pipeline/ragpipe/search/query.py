"""A question, and the options of a search."""

import re
from dataclasses import dataclass, field, replace

from ragpipe.encoders import Encoders
from ragpipe.errors import UsageError
from ragpipe.lexical import identifiers
from ragpipe.lexical.analyzers import Terms
from ragpipe.lexical.folding import fold
from ragpipe.models.language import LanguageModel
from ragpipe.records import Caller, Manifest
from ragpipe.search import answer
from ragpipe.search import fusion as fusions
from ragpipe.search.fusion import Fusion
from ragpipe.stopwatch import Stopwatch
from ragpipe.stored.where import Where

LONGEST_QUERY = 10_000
MOST_HITS = 1_000
MODES = ("hybrid", "bm25", "dense", "title", "exact")


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """The keywords of `Index.search`. A fusion setting left as None is the index's own."""

    k: int = 10
    mode: str = "hybrid"
    fusion: str | None = None
    rrf_k: int | None = None
    weights: tuple[float, float] | None = None
    candidates: int | None = None
    title_weight: float = 0.0
    """Above 0, titles and headings are one more list in the fusion."""
    exact: bool = True
    """In hybrid mode, put first the chunks that hold a code or article number of the query."""
    rerank: bool | str = False
    """True for the default cross-encoder, or another's name."""
    rerank_depth: int = 30
    min_score: float | None = None
    """The lowest reranker score, from 0 to 1, that is still a hit."""
    hyde: bool = False
    language_model: LanguageModel | None = None
    """For `hyde` and `ask`. By default, the one that the environment configures."""
    where: Where = ()
    caller: Caller = field(default_factory=Caller)
    explain: bool = False
    approximate: bool = True
    """False compares the query with every dense vector, even in a large index."""

    def __post_init__(self) -> None:
        if not 1 <= self.k <= MOST_HITS:
            raise UsageError(f"k is from 1 to {MOST_HITS:,}.")
        if self.mode not in MODES:
            raise UsageError(f"There is no mode {self.mode!r}. Choose one of: {', '.join(MODES)}.")
        if not (self.title_weight == 0 or 1e-6 <= self.title_weight <= 1e6):
            raise UsageError("The title weight is 0 or a positive number.")
        if not 1 <= self.rerank_depth <= 200:
            raise UsageError("The reranker takes from 1 to 200 passages.")
        if self.min_score is not None and not (self.rerank and 0 <= self.min_score <= 1):
            raise UsageError("The minimum score is from 0 to 1 and needs the reranker: no other score is absolute.")

    def over(self, stored: Fusion) -> Fusion:
        """The fusion to use. Settings that were tuned for one method do not carry over to another."""
        base = stored if self.fusion in (None, stored.method) else Fusion(method=str(self.fusion))
        given = {name: getattr(self, name) for name in ("rrf_k", "weights", "candidates")}
        return fusions.check(replace(base, **{name: value for name, value in given.items() if value is not None}))


class Query:
    """A question with its terms and vectors, each worked out at most once however often it is searched."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise UsageError(f"The query is a string, not {text!r:.80}.")
        if not text.strip():
            raise UsageError("The query is empty. Give some words to search for.")
        if len(text) > LONGEST_QUERY:
            raise UsageError(f"The query has {len(text):,} characters, and the limit is {LONGEST_QUERY:,}.")
        if re.search("[\ud800-\udfff]", text):
            raise UsageError("The query is not valid Unicode text. Check that the terminal uses UTF-8.")
        self.text = text
        self.codes = identifiers.codes(fold(text))
        self.watch = Stopwatch()
        self._manifest: Manifest | None = None
        self._terms: Terms | None = None
        self._vectors: dict[bool, list[float]] = {}

    def terms(self, encoders: Encoders) -> Terms:
        self._bind(encoders)
        if self._terms is None:
            with self.watch.stage("analyse"):
                self._terms = encoders.analyzer.query(self.text)
        return self._terms

    def vector(self, encoders: Encoders, imagine_with: LanguageModel | None = None) -> list[float]:
        """With a language model this is HyDE: the mean of the question's vector and an imagined answer's."""
        self._bind(encoders)
        if False not in self._vectors:
            with self.watch.stage("embed"):
                self._vectors[False] = encoders.embedder.embed_query(self.text).tolist()
        if imagine_with and True not in self._vectors:
            with self.watch.stage("hyde"):
                imagined = encoders.embedder.embed_documents([answer.imagined(imagine_with, self.text)])[0]
                self._vectors[True] = ((imagined + self._vectors[False]) / 2).tolist()
        return self._vectors[bool(imagine_with)]

    def _bind(self, encoders: Encoders) -> None:
        if self._manifest != encoders.manifest:
            self._manifest, self._terms, self._vectors, self.watch = encoders.manifest, None, {}, Stopwatch()
