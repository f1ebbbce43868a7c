"""What counts in the default score beside the retrievers' own.

A signal is one file with a `SIGNAL`, and its line here. The score, `--explain`, `tune` and replay follow from that.
"""

from ragpipe.search.signals import code, file_name, named_document, path_only, title, version
from ragpipe.search.signals.signal import Signal

SIGNALS: tuple[Signal, ...] = (
    named_document.SIGNAL,
    file_name.SIGNAL,
    version.SIGNAL,
    path_only.SIGNAL,
    title.SIGNAL,
    code.SIGNAL,
)
"""In the order in which they are measured. Each sees the sums of those before it."""
