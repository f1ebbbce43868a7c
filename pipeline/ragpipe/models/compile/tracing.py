"""A 32-bit graph from PyTorch's exporter, for architectures that have no written one."""

from pathlib import Path
from typing import Any

import torch

from ragpipe.models.failures import UnsupportedError
from ragpipe.models.pytorch import TorchModel
from ragpipe.models.windows import Window

_LONGEST_WINDOW = 1024
"""Traced attention takes memory that grows with the square of the length. PyTorch's does not."""


class _OneText(torch.nn.Module):
    def __init__(self, model: TorchModel, window: Window) -> None:
        super().__init__()
        self.model = model.model
        self._output = "sentence_embedding" if model.task == "embed" else "scores"
        self._features = dict(model.features(window))

    def forward(self, ids: torch.Tensor, types: torch.Tensor) -> Any:
        tensors = {"input_ids": ids, "token_type_ids": types, "attention_mask": torch.ones_like(ids)}
        features = {name: tensors.get(name, value) for name, value in self._features.items()}
        return self.model(features)[self._output].reshape(1, -1)


def trace(model: TorchModel, example: Window, path: Path) -> None:
    """Write a graph from `ids` and `types` to one row."""
    if model.window > _LONGEST_WINDOW:
        raise UnsupportedError(f"a window of {model.window} tokens is too long for a traced graph")
    tokens = {1: torch.export.Dim.AUTO}
    torch.onnx.export(
        _OneText(model, example).eval(),
        (torch.tensor([example.ids]), torch.tensor([example.types])),
        path,
        input_names=["ids", "types"],
        dynamic_shapes=(tokens, tokens),
        external_data=True,
        verbose=False,
    )
