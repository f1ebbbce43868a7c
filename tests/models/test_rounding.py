"""Each way to run a product in 8 bits gives nearly what floats give. A check that fell back would hide a wrong one."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from ragpipe.models.compile.checkpoint import Weights
from ragpipe.models.compile.graph import writing
from ragpipe.models.compile.quantization import Rounding
from ragpipe.models.compile.selection import saturates
from ragpipe.models.session import open_graph


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("per_token", [False, True])
@pytest.mark.parametrize("float_values", [False, True])
@pytest.mark.parametrize("unsigned", [False, True])
def test_a_projection(tmp_path, rotated, per_token, float_values, unsigned):
    random = np.random.default_rng(0)
    weight, bias, mean = (random.standard_normal(shape, np.float32) for shape in ((96, 128), 96, 128))
    tokens = mean + random.standard_normal((1, 2000, 128), np.float32)
    save_file({"layer.weight": weight, "layer.bias": bias}, tmp_path / "model.safetensors")
    layer = Weights(tmp_path).layer("layer", 96, 128)
    if not unsigned and saturates(tmp_path / "trial.onnx"):
        pytest.skip("this CPU gets unsigned weights")
    balance = random.choice(np.array([-1.5, -1, 1, 1.5], np.float32), 128)
    plan = {(layer,): Rounding(rotated, per_token, balance, mean, float_values)}
    with writing(tmp_path / "graph.onnx", plan, unsigned=unsigned) as graph:
        parts = graph.project(graph.input("x", np.float32, 1, "tokens", 128), layer, parts=3)
        graph.output = graph.op("Concat", *parts, axis=2)

    wanted = tokens[0] @ weight.T + bias
    errors = (open_graph(str(tmp_path / "graph.onnx"), 1).run(None, {"x": tokens})[0][0] - wanted) / wanted.std()
    assert 0.001 < errors[:, :64].std() < 0.02
    assert errors[:, 64:].std() < (1e-5 if float_values else 0.02)
    # Without the correction of the bias, this is about 0.005.
    assert errors.mean(axis=0).std() < 0.001
