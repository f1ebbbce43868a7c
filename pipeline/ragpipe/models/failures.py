"""Failures that pass between the parts of this package."""

from ragpipe.errors import ModelError

NEEDS_CODE = "it needs code from its repository, and ragpipe runs none"


class UnavailableError(ModelError):
    """A model cannot be had. The message is the cause; whoever asked for the model adds the choices."""


class UnsupportedError(Exception):
    """The model has a part that no graph is written for, so it needs PyTorch. The message names the part."""


def check_cross_encoder(architectures: list[str], scores: int) -> None:
    """Refuse a model that was not trained to give one score for a pair of texts."""
    if not any(name.endswith("ForSequenceClassification") for name in architectures):
        raise UnavailableError("it is not a cross-encoder")
    check_one_score(scores)


def check_one_score(scores: int) -> None:
    if scores != 1:
        raise UnavailableError(f"it gives {scores} scores for a passage, not one")


def one_line(error: Exception) -> str:
    """A library's message, short enough to stand inside one of ours."""
    return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
