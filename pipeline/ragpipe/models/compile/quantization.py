"""The ways to run a matrix product in 8 bits.

Plain rounding is too coarse for encoders, because a few channels and tokens carry values far larger than the rest.
These remedies leave the product itself unchanged:

- balancing divides each input channel by a factor and multiplies the weights by it (Xiao et al., SmoothQuant);
- rotating blocks of channels by a Hadamard matrix spreads a large value over its block (Ashkboos et al., QuaRot);
- a scale for each token keeps one token's large values from coarsening the others.

The last two cost time, so they go only where the model's output is sensitive. Rounded weights also shift every token
by much the same amount, which no pooling averages out, so the bias makes up for it (Nagel et al., bias correction).
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ragpipe.models.compile.checkpoint import Array, Layer

BLOCK = 64
HADAMARD: Array = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32)] * 6) / BLOCK**0.5

Projection = tuple[Layer, ...]
"""Linear layers that read the same input, and so share its rounding."""


@dataclass(frozen=True, slots=True)
class Rounding:
    """How one projection runs in 8 bits."""

    rotated: bool
    per_token: bool
    balance: Array
    mean: Array
    """The input of an average token."""
    float_values: bool = False
    """Of attention's queries, keys and values, the last stay in floats. They are by far the most sensitive."""

    def round_weights(self, weight: Array) -> tuple[Array, Array, Array]:
        """Integers as [inputs, outputs], the scale of each output, and what rounding takes from its average."""
        balanced = rotate(weight * self.balance, self.rotated)
        scales = np.maximum(peaks(balanced) / 127, 1e-12)
        integers = np.rint(balanced / scales[:, None])
        lost = weight @ self.mean - scales * (integers @ rotate(self.mean / self.balance, self.rotated))
        return integers.astype(np.int8).T, scales, lost


Plan = dict[Projection, Rounding]
"""Any projection that is not in it stays in 32-bit floats."""


def rotate(rows: Array, rotated: bool) -> Array:
    return (rows.reshape(-1, BLOCK) @ HADAMARD).reshape(rows.shape) if rotated else rows


def peaks(rows: Array) -> Array:
    """The largest magnitude in each row."""
    found: Array = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    return found
