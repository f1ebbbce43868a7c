"""ragpipe's points, filters and searches as qdrant-client's request models."""

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from qdrant_client import models

from ragpipe import filters
from ragpipe.records import Manifest, Sparse
from ragpipe.store import protocol
from ragpipe.store.protocol import DENSE, SPARSE, EngineFusion, Point, Retriever

# A server takes 32 MB by default, and proxies often take less.
_REQUEST_BYTES = 4 << 20
_BYTES_A_NUMBER = 22


@dataclass(frozen=True)
class Limits:
    """What a collection's strict mode lets a request ask for."""

    hits: int | None = None
    points: int = protocol.PAGE
    beam: int | None = None
    oversampling: float = protocol.OVERSAMPLING
    exact: bool = True

    @classmethod
    def of(cls, strict: models.StrictModeConfigOutput | None) -> "Limits":
        if not (strict and strict.enabled):
            return cls()
        return cls(
            hits=strict.max_query_limit,
            points=min(cls.points, strict.upsert_max_batchsize or cls.points),
            beam=strict.search_max_hnsw_ef,
            oversampling=min(cls.oversampling, strict.search_max_oversampling or cls.oversampling),
            exact=strict.search_allow_exact is not False,
        )


class _Query(models.QueryRequest):
    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """The client copies each request to set one field. Copying all of its filters takes longer than the search."""
        return self.model_copy()


def collection(manifest: Manifest) -> dict[str, Any]:
    layout = manifest.layout
    dense = manifest.model and models.VectorParams(
        size=manifest.model.dimension, distance=models.Distance.COSINE, on_disk=layout.on_disk
    )
    sparse = models.SparseVectorParams(
        modifier=models.Modifier.IDF, index=models.SparseIndexParams(on_disk=layout.on_disk)
    )
    int8 = models.ScalarQuantizationConfig(type=models.ScalarType.INT8, always_ram=True)
    return {
        "vectors_config": {DENSE: dense} if dense else {},
        "sparse_vectors_config": {SPARSE: sparse},
        "shard_number": layout.shards,
        "replication_factor": layout.replicas,
        "quantization_config": models.ScalarQuantization(scalar=int8) if dense and layout.quantize else None,
        "on_disk_payload": True,
        "hnsw_config": models.HnswConfigDiff(**protocol.GRAPH),
        "metadata": {"ragpipe": protocol.manifest_to_json(manifest)},
    }


def payload_index(field: str) -> models.KeywordIndexParams | models.FloatIndexParams:
    links = field in protocol.GRAPH_FIELDS
    if protocol.PAYLOAD_INDEXES[field] == "float":
        return models.FloatIndexParams(type=models.FloatIndexType.FLOAT, enable_hnsw=links)
    tenant = field == protocol.TENANT_FIELD
    return models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=tenant, enable_hnsw=links)


def point_batches(points: Sequence[Point], most: int) -> Iterator[list[models.PointStruct]]:
    batch: list[models.PointStruct] = []
    size = 0
    for point in points:
        numbers = len(point.dense or ()) + (2 * len(point.sparse.indices) if point.sparse else 0)
        weight = len(json.dumps(point.payload)) + numbers * _BYTES_A_NUMBER
        if batch and (size + weight > _REQUEST_BYTES or len(batch) == most):
            yield batch
            batch, size = [], 0
        vectors = {DENSE: point.dense, SPARSE: point.sparse}
        named = {name: _vector(vector) for name, vector in vectors.items() if vector is not None}
        batch.append(models.PointStruct(id=point.id, vector=named, payload=point.payload))
        size += weight
    if batch:
        yield batch


def searches(retrievers: Sequence[Retriever], fusion: EngineFusion | None, limits: Limits) -> list[models.QueryRequest]:
    parts = [_retriever(retriever, limits) for retriever in retrievers]
    batch: list[models.QueryRequest] = [
        _Query(limit=retriever.limit, with_payload=False, **part)
        for retriever, part in zip(retrievers, parts, strict=True)
    ]
    if fusion:
        method: models.Query = models.FusionQuery(fusion=models.Fusion.DBSF)
        if fusion.engine_k is not None:
            method = models.RrfQuery(rrf=models.Rrf(k=fusion.engine_k, weights=fusion.weights))
        prefetch = [models.Prefetch(limit=fusion.depth, **part) for part in parts[: len(fusion.weights)]]
        limit = fusion.depth * len(parts)
        if limits.hits and limit > limits.hits:
            return batch
        batch.append(_Query(prefetch=prefetch, query=method, limit=limit, with_payload=False))
    return batch


def as_filter(where: filters.Filter) -> models.Filter:
    condition = _condition(where)
    return condition if isinstance(condition, models.Filter) else models.Filter(must=[condition])


def _retriever(retriever: Retriever, limits: Limits) -> dict[str, Any]:
    if isinstance(retriever.vector, Sparse):
        name, params = SPARSE, models.SearchParams(idf=models.IdfCorpusParams(corpus=as_filter(retriever.corpus)))
    else:
        rescore = models.QuantizationSearchParams(rescore=True, oversampling=limits.oversampling)
        acorn = models.AcornSearchParams(enable=retriever.acorn)
        name = DENSE
        beam = min(retriever.beam, limits.beam or retriever.beam)
        exact = retriever.exact and limits.exact
        params = models.SearchParams(hnsw_ef=beam, exact=exact, quantization=rescore, acorn=acorn)
    return {"query": _vector(retriever.vector), "using": name, "filter": as_filter(retriever.filter), "params": params}


def _vector(vector: list[float] | Sparse) -> Any:
    return models.SparseVector(indices=vector.indices, values=vector.values) if isinstance(vector, Sparse) else vector


@functools.lru_cache(maxsize=16)  # One search sends it many times.
def _visible(where: filters.Visible) -> models.Filter:
    others = where.guarded.conditions if isinstance(where.guarded, filters.AnyOf) else (where.guarded,)
    return models.Filter(should=list(map(_condition, (where.open, *others))))


def _condition(where: filters.Filter) -> Any:
    match where:
        case filters.Match(key, values):
            return models.FieldCondition(key=key, match=models.MatchAny(any=list(values)))
        case filters.Range(key, gt, gte, lt, lte):
            return models.FieldCondition(key=key, range=models.Range(gt=gt, gte=gte, lt=lt, lte=lte))
        case filters.HasId(ids):
            return models.HasIdCondition(has_id=list(ids))
        case filters.HasVector(name):
            return models.HasVectorCondition(has_vector=name)
        case filters.Nested(key, inner):
            return models.NestedCondition(nested=models.Nested(key=key, filter=as_filter(inner)))
        case filters.Not(inner):
            return models.Filter(must_not=[_condition(inner)])
        case filters.Visible():
            return _visible(where)
        case filters.AllOf():
            return models.Filter(must=[_condition(inner) for inner in where.conditions])
        case filters.AnyOf():
            return models.Filter(should=[_condition(inner) for inner in where.conditions])
