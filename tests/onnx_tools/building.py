"""Small ONNX models with random weights, and random plans for them."""

import json
import random

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from partopt import Costs, Partition, Plan
from partopt.problem.splitting import expand

RESIDUAL = """(float[batch,4,8,8] x) => (float[batch,5] y) {
    [c1] a = Conv<pads=[1,1,1,1]>(x, w1, b1)
    [relu] b = Relu(a)
    [c2] c = Conv<pads=[1,1,1,1], group=3>(b, w2)
    [add] d = Add(c, b)
    [flat] e = Flatten(d)
    [fc] y = Gemm<transB=1>(e, w3, b3)
}"""
RESIDUAL_WEIGHTS = {"w1": (6, 4, 3, 3), "b1": (6,), "w2": (6, 2, 3, 3), "w3": (5, 384), "b3": (5,)}


def build(path, text, opset=18, functions="", **weights):
    """Save a graph in ONNX's text syntax. A weight is an array, or the shape of a random one."""
    imports = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: [{imports}]> g {text}{functions}"
    )
    rng = np.random.default_rng(1)
    for name, value in weights.items():
        array = rng.standard_normal(value, np.float32) if isinstance(value, tuple) else value
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    onnx.save(model, path)
    return path


def residual(path, **changes):
    return build(path, RESIDUAL, **RESIDUAL_WEIGHTS | changes)


def random_plan(graph, seed, degree=None, partitions=12):
    """A valid plan on four servers, in any topological order. `degree` splits all that can be."""
    rng = random.Random(seed)
    splittable = [layer.name for layer in graph.layers if layer.kind != "other"]
    splits = {
        name: degree or rng.randint(2, 4) for name in splittable if degree or rng.random() < 0.5
    }
    expanded = expand(graph, Costs(), splits)
    waiting = [len(sources) for sources in expanded.predecessors]
    ready = [layer for layer, count in enumerate(waiting) if not count]
    groups, server_of = [], {}
    while ready:
        layer = ready.pop(rng.randrange(len(ready)))
        name = expanded.layers[layer].name
        allowed = (
            [server_of[s] for s in expanded.predecessors[layer]] if name in splits else range(4)
        )
        if not groups or groups[-1][0] not in allowed or rng.random() < partitions / len(expanded):
            groups.append((rng.choice(allowed), []))
        server_of[layer] = groups[-1][0]
        groups[-1][1].append(name)
        for follower in expanded.successors[layer]:
            waiting[follower] -= 1
            if not waiting[follower]:
                ready.append(follower)
    modes = ["resident", "streamed"]
    return Plan(tuple(Partition(tuple(v), s, rng.choice(modes)) for s, v in groups), splits)


def run_model(path, values):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    outputs = session.run(None, {entry.name: values[entry.name] for entry in session.get_inputs()})
    return dict(zip((entry.name for entry in session.get_outputs()), outputs, strict=True))


def assert_same_outputs(model, folder, inputs):
    """Run the pieces as a user would, with none of partopt, and compare with the whole model."""
    values = dict(inputs)
    for partition in json.loads((folder / "manifest.json").read_text())["partitions"]:
        onnx.checker.check_model(folder / partition["file"])
        values |= run_model(folder / partition["file"], {n: values[n] for n in partition["inputs"]})
    for name, expected in run_model(model, inputs).items():
        assert values[name].shape == expected.shape
        scale = np.abs(expected).max(initial=0)
        np.testing.assert_allclose(values[name], expected, atol=1e-4 * scale)
