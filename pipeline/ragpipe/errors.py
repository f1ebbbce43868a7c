"""Expected failures. Each message names the cause and the remedy, and is shown without a traceback."""


class RagpipeError(Exception):
    """Base of every expected failure."""


class UsageError(RagpipeError):
    """The request itself is wrong: an empty query, a value out of range."""


class ReadError(RagpipeError):
    """A file or record cannot be read. The message is the reason; whoever reports it adds the place."""


class AccessError(ReadError):
    """A file or record cannot be read, and it has, or may have, access fields."""


class ModelError(RagpipeError):
    """An embedding model, reranker or language model cannot be had, or failed."""


class StoreError(RagpipeError):
    """The index cannot be reached, opened or written."""


class DamagedError(StoreError):
    """The index does not hold what it should."""

    def __init__(self, index: str, damage: str, options: str = "") -> None:
        super().__init__(
            f"The index {index} is damaged: {damage}.\n"
            f"To build it again from its files, with their restrictions: ragpipe check --repair {options}".strip()
        )
        self.damage = damage


class ReplacedError(StoreError):
    """`reindex` replaced the index after it was opened, so its description has to be read again."""
