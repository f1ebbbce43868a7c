"""The limits on one file. docs/formats.md states them."""

MB = 2**20

TEXT_BYTES = 100 * MB
BINARY_BYTES = 1024 * MB
UNPACKED_BYTES = 1024 * MB
RECORD_CHARS = 50_000_000
FILTERABLE_COLUMNS = 256
NESTING = 64
NESTED_FILES = 10
INNER_FILES = 10_000
FRONT_MATTER_CHARS = 1_000_000
MEMORY_BYTES = 2048 * MB
READ_AHEAD_BYTES = 64 * MB
RECOGNISED_PAGES = 2000
PICTURE_PIXELS = 150_000_000


def seconds(size: int) -> float:
    """The time allowed for a file of `size` bytes."""
    return min(120 + 60 * size / MB, 1800)


def crash_of(program: str) -> str:
    """A program that meets the limit on memory often just dies."""
    return f"{program} crashed: the file is damaged, or needs more than {MEMORY_BYTES // MB} MB of memory"


def unpacked(size: int) -> int:
    """The bytes that an archive or a mail of `size` bytes may hold. Real documents do not shrink a hundredfold."""
    return min(max(100 * size, 32 * MB), UNPACKED_BYTES)
