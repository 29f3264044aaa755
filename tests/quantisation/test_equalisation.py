import numpy as np
import onnx.parser
from onnx import numpy_helper

from lookonce.quantisation.equalisation import equalise, round_weights
from lookonce.runtime.session import open_session

IMAGES = np.random.default_rng(0).random((1, 4, 9, 9), np.float32)


def residual_network():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        residual (float[1, 4, 9, 9] images) => (float[1, 2, 7, 7] result) {
            first = Conv (images, first_kernels, first_bias)
            active = Relu (first)
            branch = Conv <group = 2> (active, branch_kernels)
            joined = Add (active, branch)
            result = Conv (joined, last_kernels, last_bias)
        }""")
    random = np.random.default_rng(1)
    shapes = {"first_kernels": (4, 4, 1, 1), "first_bias": 4, "branch_kernels": (4, 2, 1, 1)}
    for name, shape in (shapes | {"last_kernels": (2, 4, 3, 3), "last_bias": 2}).items():
        values = random.standard_normal(shape, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


def run(model, name="result", images=IMAGES):
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    probe.graph.output[0].CopyFrom(onnx.ValueInfoProto(name=name))
    return open_session(probe.SerializeToString()).run([name], {"images": images})[0][0]


def test_equalising_enlarges_faint_channels_and_changes_no_output():
    model = residual_network()
    result, joined = run(model), run(model, "joined")
    reaches = np.array([16, 4, 1, 1e-9], np.float32)
    equalise(model.graph, dict.fromkeys(["first", "active", "branch", "joined"], reaches))
    np.testing.assert_allclose(run(model, "joined").T, joined.T * [1, 2, 4, 8], atol=1e-5)
    np.testing.assert_allclose(run(model), result, atol=1e-5)


def test_rounding_keeps_each_kernels_sum_and_the_mean_output():
    model = residual_network()
    flat = np.ones_like(IMAGES)
    result, means = run(model, images=flat), run(model, "joined", flat)[:, 0, 0]
    before = numpy_helper.to_array(model.graph.initializer[3]).copy()
    round_weights(model.graph, model.graph.node[-1:], {"joined": means}, 4)
    step = np.abs(before).max(axis=(1, 2, 3), keepdims=True) / 4
    steps = numpy_helper.to_array(model.graph.initializer[3]) / step
    np.testing.assert_allclose(steps, steps.round(), atol=1e-5)
    assert np.abs(steps).max(axis=(1, 2, 3)).round().tolist() == [4, 4]
    assert np.abs((steps - before / step).sum(axis=(2, 3))).max() <= 0.5
    np.testing.assert_allclose(run(model, images=flat), result, atol=1e-4)
