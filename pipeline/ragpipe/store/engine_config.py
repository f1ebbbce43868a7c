"""How the embedded engine is set up for an index."""

from typing import Any

import qdrant_edge as edge

from ragpipe.records import Manifest
from ragpipe.store import protocol
from ragpipe.store.protocol import DENSE, SPARSE

# Of either kind of vector. A merge takes about ten times that in memory, and the engine's default grows with the cores.
_LARGEST_SEGMENT_KB = 512 << 10
_BY_THE_CORES = 0
_NO_GRAPH: dict[str, Any] = {**protocol.GRAPH, "m": 0, "payload_m": 0}


def engine_config(manifest: Manifest, *, merge: bool = True, is_large: bool = False) -> edge.EdgeConfig:
    """Without `merge`, for an optimisation in the middle of a run. The merge at its end would discard any graph."""
    layout = manifest.layout
    in_8_bits = edge.ScalarQuantizationConfig(edge.ScalarType.Int8, memory=edge.Memory.Cached)
    dense = manifest.model and edge.EdgeVectorParams(
        manifest.model.dimension,
        edge.Distance.Cosine,
        on_disk=layout.on_disk,
        quantization_config=in_8_bits if layout.quantize else None,
    )
    # Mapped, not pinned: reading every term's list into memory of its own would be most of the time to open a shard.
    terms = edge.Memory.Cold if layout.on_disk else edge.Memory.Cached
    return edge.EdgeConfig(
        vectors={DENSE: dense} if dense else None,
        sparse_vectors={SPARSE: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf, memory=terms)},
        on_disk_payload=True,
        # Only a large shard has several segments to search at once. Waking threads takes a sixth of a small search.
        max_search_threads=_BY_THE_CORES if is_large else 1,
        hnsw_config=edge.HnswIndexConfig(**(protocol.GRAPH if merge else _NO_GRAPH)),
        optimizers=edge.EdgeOptimizersConfig(
            deleted_threshold=0.0 if merge else 0.5,
            vacuum_min_vector_number=0,
            # The second segment is the empty one that takes new points.
            default_segment_number=2 if merge else 1000,
            max_segment_size=_LARGEST_SEGMENT_KB,
        ),
        wal_enabled=False,
    )
