"""One entry point for every kind of labelled data."""

from pathlib import Path

from ragpipe.errors import RagpipeError, ReadError, UsageError
from ragpipe.evaluation.datasets.beir import read_beir
from ragpipe.evaluation.datasets.download import PUBLISHED, fetch
from ragpipe.evaluation.datasets.questions import Dataset, Question
from ragpipe.evaluation.datasets.sheet import read_sheet
from ragpipe.evaluation.datasets.squad import read_squad

__all__ = ["Dataset", "Question", "load_dataset"]


def load_dataset(source: str | Path, split: str | None = None) -> Dataset:
    """Read a BEIR folder, a SQuAD-format file or a question sheet, or download a published set by its name."""
    path = Path(source)
    try:
        if path.is_dir():
            return read_beir(path, split)
        if not path.exists() and str(source) not in PUBLISHED:
            raise RagpipeError(
                f"{source} does not exist. Give a BEIR folder, a SQuAD-format file, a question sheet, "
                f"or one of these names: {', '.join(PUBLISHED)}."
            )
        if split is not None:
            raise UsageError(f"--split chooses a file in a BEIR folder's qrels/, and {source} is not a folder.")
        credit = ""
        if not path.exists():
            path, credit = fetch(str(source)), PUBLISHED[str(source)].credit
        return read_squad(path, credit) or read_sheet(path)
    except ReadError as error:
        raise RagpipeError(f"{source}: {error}") from error
    except OSError as error:
        raise RagpipeError(f"{error.filename} cannot be read: {error.strerror}") from error
