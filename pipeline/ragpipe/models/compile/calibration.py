"""Chooses how to run each projection: the fastest mix whose expected error stays within a budget.

The float graph is run on probes, to see how coarsely each way of rounding would treat each projection's input.
Then noise of that size is added to one projection at a time, to see how far the model's output moves.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from ragpipe.models.cache import Task
from ragpipe.models.compile.check import unit
from ragpipe.models.compile.checkpoint import Array
from ragpipe.models.compile.graph import Graph
from ragpipe.models.compile.quantization import BLOCK, Plan, Projection, Rounding, peaks, rotate
from ragpipe.models.hardware import cores
from ragpipe.models.session import Session
from ragpipe.models.windows import Window

_WAYS = ((False, False), (True, False), (True, True))
"""Whether the input is rotated, and whether each token has its own scale."""
_FLOAT_COST = 3.3
_WEIGHTS_PER_PROJECTION = 200_000_000
"""Each projection gets noise on as many probes as read this many weights. A large model has time for only three."""

Way = tuple[Rounding, float]
"""How to round a projection, and the squared error that this is expected to add to the model's output."""


class ObservedModel:
    """The float graph, with the input of each projection open to view and to noise."""

    def __init__(self, folder: Path, graph: Graph, reach: int) -> None:
        self.graph = graph
        self._session = Session(folder, reach)
        noises = [*((group, noise) for group, (_, noise) in graph.taps.items()), *graph.value_taps.items()]
        self._silence = {noise: np.zeros((1, _width(group)), np.float32) for group, noise in noises}

    def run(self, window: Window, names: list[str], noise: dict[str, Array] | None = None) -> list[Array]:
        """The named values for one text."""
        return [found[0] for found in self._session.evaluate(window, names, self._silence | (noise or {}))]

    def outputs(self, windows: Sequence[Window]) -> Array:
        with ThreadPoolExecutor(cores()) as pool:
            return np.array(list(pool.map(lambda window: self.run(window, [self.graph.output])[0], windows)))


class Calibration:
    """The ways to round each projection, and the squared error that each would add to the model's output."""

    def __init__(self, model: ObservedModel, probes: Sequence[Window], task: Task, negligible: float) -> None:
        """A projection whose error is below `negligible` is not worth the time of a closer look."""
        taps, output = model.graph.taps, model.graph.output
        # Errors average out over a long text, so the shorter half of the probes is the one to guard.
        shorter = np.argsort([len(probe.ids) for probe in probes])[: len(probes) // 2]
        weights = sum(np.prod(layer.weight.shape) for group in taps for layer in group)
        count = np.clip(_WEIGHTS_PER_PROJECTION // weights, 3, len(shorter))
        noisy = [part[len(part) // 2] for part in np.array_split(shorter, count)]
        names = [output, *(value for value, _ in taps.values())]

        def harm(noises: Sequence[Array], **signs: int) -> float:
            """The mean squared move of the output, when the named taps add or take away this noise."""
            moves = []
            for n, noise in zip(noisy, noises, strict=True):
                (moved,) = model.run(probes[n], [output], {tap: sign * noise for tap, sign in signs.items()})
                moves.append(np.square(unit(moved) - unit(clean[n]) if task == "embed" else moved - clean[n]).sum())
            return float(np.mean(moves))

        def measure(group: Projection, inputs: Sequence[Array], seed: int) -> list[Way]:
            random = np.random.default_rng(seed)
            roundings, variances = _rounding_noise(group, inputs, random)
            size = roundings[0].balance * np.sqrt(variances.min())
            noises = [size * random.standard_normal(inputs[n].shape, np.float32) for n in noisy]
            everywhere = {taps[group][1]: 1}
            harms = {False: harm(noises, **everywhere)}
            if group in model.graph.value_taps and harms[False] > negligible:
                harms[True] = harm(noises, **everywhere, **{model.graph.value_taps[group]: -1})
            return [
                (replace(rounding, float_values=float_values), least * variance / variances.min())
                for float_values, least in harms.items()
                for rounding, variance in zip(roundings, variances, strict=True)
            ]

        with ThreadPoolExecutor(cores()) as pool:
            clean, *seen = zip(*pool.map(lambda probe: model.run(probe, names), probes), strict=True)
            # A projection of one token costs next to nothing, and stays in floats.
            inputs = {
                group: texts
                for group, texts in zip(taps, seen, strict=True)
                if _width(group) % BLOCK == 0 and len(texts[0]) > 1
            }
            self._ways = dict(zip(inputs, pool.map(measure, inputs, inputs.values(), range(len(inputs))), strict=True))

    def floor(self) -> float:
        """The least error of any plan that runs every product in 8 bits."""
        return sum(min(error for _, error in ways[: len(_WAYS)]) for ways in self._ways.values())

    def plan(self, budget: float) -> Plan:
        """The fastest plan whose mean squared error is expected to be within `budget`."""
        options = {
            group: [(_time(group, rounding), error, rounding) for rounding, error in [*ways, (None, 0.0)]]
            for group, ways in self._ways.items()
        }
        # The dearer error is in units of time, the more projections take a careful way.
        for price in np.geomspace(1e2, 1e12, 400) / budget:
            chosen = {group: min(ways, key=lambda way: way[0] + price * way[1]) for group, ways in options.items()}
            if sum(error for _, error, _ in chosen.values()) <= budget:
                break
        return {group: rounding for group, (_, _, rounding) in chosen.items() if rounding}


def _rounding_noise(
    group: Projection, texts: Sequence[Array], random: np.random.Generator
) -> tuple[list[Rounding], Array]:
    """Each way to round a projection, and the variance of noise on its balanced input that would do as much harm."""
    weight, tokens = np.concatenate([layer.weight.read() for layer in group]), np.concatenate(texts)
    weight_energy, input_energy = (np.einsum("ij,ij->j", rows, rows) + 1e-12 for rows in (weight, tokens))
    factor = (input_energy / weight_energy) ** 0.25
    # A channel that is quiet on the probes may be loud on other text, so none is amplified much.
    factor = np.maximum(factor / np.median(factor), 0.5)
    # Without random signs, rotation would gather an offset common to all channels into one of them.
    balance = factor * random.choice(np.array([-1, 1], np.float32), len(factor))
    mean = np.mean([text.mean(axis=0) for text in texts], axis=0)
    input_to_weight = np.median(np.square((tokens - mean) / balance).sum(axis=1)) / (weight_energy @ balance**2)
    from_weights = {
        rotated: input_to_weight * np.square(peaks(rotate(weight * balance, rotated)) / 127).sum()
        for rotated in (False, True)
    }
    variances = []
    for rotated, per_token in _WAYS:
        values = (rotate(text / balance, rotated) for text in texts)
        steps = (peaks(text) / 127 if per_token else np.ptp(text) / 255 for text in values)
        # An error that is uniform over one step has a variance of a twelfth of the step's square.
        variances.append((from_weights[rotated] + np.mean([np.square(step).mean() for step in steps])) / 12 + 1e-30)
    return [Rounding(rotated, per_token, balance, mean) for rotated, per_token in _WAYS], np.array(
        variances, np.float32
    )


def _width(group: Projection) -> int:
    return group[0].weight.shape[1]


def _time(group: Projection, way: Rounding | None) -> float:
    """A token's cost, counted in 8-bit multiplications. The ratios are those of a CPU with AVX-512 VNNI."""
    inputs, outputs = _width(group), sum(layer.weight.shape[0] for layer in group)
    if way is None:
        return _FLOAT_COST * inputs * outputs
    product = inputs * outputs * ((2 + _FLOAT_COST) / 3 if way.float_values else 1)
    return product + way.rotated * 3.5 * BLOCK * inputs + way.per_token * 100 * (inputs + outputs)
