"""A search as it was asked for."""

from collections.abc import Mapping
from typing import Any

from ragpipe.search.options import K, checked
from ragpipe.search.query import Query


class Request:
    """Made before the index is opened, so that a wrong argument is refused at once."""

    def __init__(self, query: str | Query, k: int, options: Mapping[str, Any]) -> None:
        self.query = query if isinstance(query, Query) else Query(query)
        self.k: int = K.checked("k", k)
        self.options = checked(options)
