"""A model's settings and tensors. Both remember what was read, so that whatever is left over can be refused."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - teaches NumPy the bfloat16 in which many weights are saved.
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from ragpipe.models.failures import UnavailableError, UnsupportedError

Array = NDArray[Any]

_FLOATS = ("F16", "BF16", "F32", "F64")


class Settings:
    """One JSON file. A file that is absent has no settings."""

    def __init__(self, folder: Path, name: str) -> None:
        self._name = name
        try:
            values = dict(json.loads((folder / name).read_bytes())) if (folder / name).is_file() else {}
        except (ValueError, TypeError) as error:
            raise UnavailableError(f"its {name} is not a JSON object") from error
        self._values = {key: value for key, value in values.items() if value not in (None, {})}
        self._unread = set(self._values)

    def __getitem__(self, key: str) -> Any:
        if key not in self._values:
            raise UnsupportedError(f"its {self._name} does not state {key}")
        return self.get(key)

    def get(self, key: str, default: Any = None) -> Any:
        self._unread.discard(key)
        return self._values.get(key, default)

    def choice(self, key: str, default: Any, *others: Any) -> Any:
        """The value, which has to be one of these."""
        value = self.get(key, default)
        if value not in (default, *others):
            raise self.refusal(key)
        return value

    def ignore(self, pattern: str) -> None:
        """Pass over settings that cannot change the model's output."""
        self._unread = {key for key in self._unread if not re.fullmatch(pattern, key, re.VERBOSE)}

    def refuse_unread(self) -> None:
        if self._unread:
            raise self.refusal(*sorted(self._unread))

    def refusal(self, *keys: str) -> UnsupportedError:
        settings = ", ".join(f"{key} = {json.dumps(self._values[key], ensure_ascii=False)[:80]}" for key in keys)
        return UnsupportedError(f"ragpipe's own runtime does not implement {settings} in its {self._name}")


@dataclass(frozen=True, slots=True)
class Tensor:
    """Where a tensor is stored. It is read at each use, so that the whole model is never in memory."""

    file: Path
    key: str
    shape: tuple[int, ...]

    def read(self, dtype: type[np.floating] = np.float32) -> Array:
        with safe_open(self.file, "numpy") as tensors:
            values: Array = tensors.get_tensor(self.key)
        return values.astype(dtype, copy=False)


@dataclass(frozen=True, slots=True)
class Layer:
    """A linear layer, whose weight is [outputs, inputs], or a layer norm."""

    weight: Tensor
    bias: Tensor | None


class Weights:
    """The tensors in a folder's safetensors files, by their names within the encoder."""

    def __init__(self, folder: Path) -> None:
        shards = Settings(folder, "model.safetensors.index.json").get("weight_map", {})
        self._tensors: dict[str, Tensor] = {}
        self._not_floats: dict[str, str] = {}
        for file in sorted({folder / name for name in shards.values()}) or [folder / "model.safetensors"]:
            if not file.is_file():
                raise UnsupportedError(f"it has no {file.name}")
            try:
                opened = safe_open(file, "numpy")
            except SafetensorError as error:
                raise UnavailableError(f"its {file.name} is damaged, or was not copied whole") from error
            with opened as tensors:
                for key in tensors.keys():  # noqa: SIM118 - it is no dict.
                    name = re.sub(r"^(bert|roberta|model)\.", "", key)
                    name = name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("Norm.beta", "Norm.bias")
                    stored = tensors.get_slice(key)
                    self._tensors[name] = Tensor(file, key, tuple(stored.get_shape()))
                    if stored.get_dtype() not in _FLOATS:
                        self._not_floats[name] = stored.get_dtype()
        self._unread = set(self._tensors)

    def tensor(self, name: str, *shape: int) -> Tensor:
        if name not in self._tensors:
            raise UnsupportedError(f"some of its weights are missing, such as {name}")
        if name in self._not_floats:
            raise UnsupportedError(f"its tensor {name} holds {self._not_floats[name]}, not floats")
        if (tensor := self._tensors[name]).shape != shape:
            raise UnavailableError(f"its tensor {name} has the shape {tensor.shape}, and its settings say {shape}")
        self._unread.discard(name)
        return tensor

    def layer(self, name: str, *shape: int, bias: bool = True) -> Layer:
        return Layer(self.tensor(f"{name}.weight", *shape), self.tensor(f"{name}.bias", shape[0]) if bias else None)

    def refuse_unread(self, unused: str = "") -> None:
        """`unused` matches the tensors that take no part in this task."""
        if left := sorted(name for name in self._unread if not re.fullmatch(unused, name)):
            raise UnsupportedError(f"ragpipe's own runtime has no place for its tensors {', '.join(left[:3])}")
