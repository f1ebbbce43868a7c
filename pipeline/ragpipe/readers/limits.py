"""The limits on one file. docs/formats.md states them."""

MB = 2**20

TEXT_BYTES = 100 * MB
BINARY_BYTES = 1024 * MB
UNPACKED_BYTES = 1024 * MB
RECORD_CHARS = 50_000_000
FILTERABLE_COLUMNS = 256
NESTING = 64
NESTED_MAILS = 10
FRONT_MATTER_CHARS = 1_000_000
MEMORY_BYTES = 2048 * MB
READ_AHEAD_BYTES = 64 * MB
RECOGNISED_PAGES = 2000


def seconds(size: int) -> float:
    """The time allowed for a file of `size` bytes."""
    return min(120 + 60 * size / MB, 1800)
