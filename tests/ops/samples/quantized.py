"""Each scenario gives the bits of its ranges too, so that all is compared exactly."""

import numpy as np

from tests.ops.samples import Scenario, samples


def levels(draw, shape, kind="uint8"):
    info = np.iinfo(kind)
    return draw.ints(shape, kind, *((info.min, info.max) if kind != "int32" or draw.bool() else (-70_000, 70_000)))


def ends(draw, *names):
    """A range, mostly around zero, under each pair of names."""
    pairs = [
        np.sort(draw.floats((2,)))
        if not draw.int(0, 3)
        else draw.floats((2,), low=0) * np.float32([-draw.int(0, 9), 3])
        for _ in names[::2]
    ]
    return dict(zip(names, np.concatenate(pairs), strict=True))


def exactly(name, quantized, **others):
    """The op on integers that are given as plain ones."""

    def run(ops):
        def cast(x):
            return list(map(cast, x)) if isinstance(x, list) else ops.Bitcast(input=x, type=f"q{x.dtype}")

        results = getattr(ops, name)(**{key: cast(x) for key, x in quantized.items()}, **others)
        return [ops.Bitcast(input=y, type="int32" if y.dtype.name == "float32" else y.dtype.name[1:]) for y in results]

    run.__name__ = f"{name}: {others}"
    return Scenario(run)


@samples("QuantizeV2")
def _(draw):
    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        for kind in ("quint8", "qint8", draw.pick("quint16", "qint16")):
            x = np.append(draw.floats((3, 60), low=-5, high=5), draw.ints((3, 4)) / 2, 1).astype(np.float32)
            attrs = {"mode": mode, "narrow_range": draw.bool(), "ensure_minimum_range": draw.pick(0.01, 2.0)}
            attrs["round_mode"] = "HALF_TO_EVEN" if not draw.int(0, 4) else "HALF_AWAY_FROM_ZERO"
            given = draw.pick(ends(draw, "min_range", "max_range"), {"min_range": -127.0, "max_range": 127.0})
            if not draw.int(0, 2):
                given = {"min_range": draw.floats((3,), high=0), "max_range": draw.floats((3,), low=0), "axis": 0}
            yield exactly(draw.op, {}, input=x, T=kind, **given, **attrs)
    yield exactly(draw.op, {}, input=x, T="quint8", min_range=1.0, max_range=0.0)


@samples("Requantize", "RequantizationRange", "QuantizeDownAndShrinkRange")
def _(draw):
    for _ in range(4):
        radius = draw.floats((), low=1, high=draw.pick(9, 1e5))
        given = draw.pick(ends(draw, "input_min", "input_max"), {"input_min": -radius, "input_max": radius})
        given |= {} if "Requantization" in draw.op else {"out_type": "quint8"}
        given |= ends(draw, "requested_output_min", "requested_output_max") if draw.op == "Requantize" else {}
        yield exactly(draw.op, {"input": levels(draw, (draw.pick(0, 1, 200, 200),), "int32")}, **given)


@samples("QuantizedMatMul")
def _(draw):
    for depth in (3, 3000):
        turns = {"transpose_a": draw.bool(), "transpose_b": draw.bool()}
        shapes = (4, depth)[:: 1 - 2 * turns["transpose_a"]], (depth, 5)[:: 1 - 2 * turns["transpose_b"]]
        pair = {"a": levels(draw, shapes[0]), "b": levels(draw, shapes[1])}
        yield exactly(draw.op, pair, **ends(draw, "min_a", "max_a", "min_b", "max_b"), **turns)


@samples("QuantizedConv2D")
def _(draw):
    for stride in (1, 2, 3, 5):
        depth, window = draw.pick(2, 400), (draw.int(1, 3), draw.int(1, 3))
        pair = {
            "input": levels(draw, (2, draw.int(3, 9), draw.int(3, 9), depth)),
            "filter": levels(draw, (*window, depth, 3)),
        }
        given = ends(draw, "min_input", "max_input", "min_filter", "max_filter")
        given["max_input"] = abs(
            given["max_input"]
        )  # TensorFlow pads with a byte for zero, whether there is one or not.
        yield exactly(draw.op, pair, **given, strides=[1, stride, stride, 1], padding=draw.pick("SAME", "VALID"))
    yield exactly(draw.op, pair, **given, strides=[1, 1, 2, 1], padding="SAME")


@samples("QuantizedAdd", "QuantizedMul")
def _(draw):
    for shapes in (((3, 40), (3, 40)), ((3, 40), (40,)), ((), (50,)), ((2, 25), (1,)), ((), ())):
        pair = {"x": levels(draw, shapes[0]), "y": levels(draw, shapes[1])}
        yield exactly(draw.op, pair, **ends(draw, "min_x", "max_x", "min_y", "max_y"))


@samples("QuantizedBiasAdd")
def _(draw):
    for kind, size in (("uint8", 9), ("int8", 9), ("uint8", 8)):
        pair = {"input": levels(draw, (2, 20, 9), kind), "bias": levels(draw, (size,), kind)}
        yield exactly(draw.op, pair, **ends(draw, "min_input", "max_input", "min_bias", "max_bias"), out_type="qint32")


@samples("QuantizedBatchNormWithGlobalNormalization")
def _(draw):
    inputs = {"t": levels(draw, (2, 3, 4, 9))} | {name: levels(draw, (9,)) for name in ("m", "v", "beta", "gamma")}
    ranges = ends(draw, *(f"{name}_{end}" for name in inputs for end in ("min", "max"))) | {"v_min": 0.0, "v_max": 3.0}
    attrs = {"out_type": "qint32", "variance_epsilon": 1e-3, "scale_after_normalization": draw.bool()}
    yield exactly(draw.op, inputs, **ranges, **attrs)


@samples("QuantizedRelu", "QuantizedRelu6")
def _(draw):
    for kind in ("uint8", "int32"):
        given = ends(draw, "min_features", "max_features")
        yield exactly(draw.op, {"features": levels(draw, (99,), kind)}, **given, out_type=f"q{kind}")


@samples("QuantizedMaxPool", "QuantizedAvgPool")
def _(draw):
    for padding in ("SAME", "VALID"):
        window = {name: [1, draw.int(1, 3), draw.int(1, 3), 1] for name in ("ksize", "strides")}
        given = ends(draw, "min_input", "max_input")
        yield exactly(draw.op, {"input": levels(draw, (2, 7, 6, 3))}, **given, **window, padding=padding)


@samples("QuantizedReshape")
def _(draw):
    for shape in ([3, -1], [5]):
        yield exactly(draw.op, {"tensor": levels(draw, (2, 6))}, shape=shape, **ends(draw, "input_min", "input_max"))


@samples("QuantizedConcat")
def _(draw):
    for kind in ("uint8", "int32"):
        low, high = zip(*(ends(draw, "low", "high").values() for _ in range(3)), strict=True)
        parts = {"values": [levels(draw, (2, size), kind) for size in (30, 1, 40)]}
        yield exactly(draw.op, parts, concat_dim=1, input_mins=list(low), input_maxes=list(high))
    yield exactly(draw.op, parts, concat_dim=-1, input_mins=list(low), input_maxes=list(high))


@samples("QuantizedResizeBilinear")
def _(draw):
    for kind in ("uint8", "int32", "float32"):
        attrs = {
            "size": [draw.int(1, 12), draw.int(1, 12)],
            "align_corners": draw.bool(),
            "half_pixel_centers": draw.bool(),
        }
        shape, attrs = (2, 5, 4, draw.int(1, 3)), attrs | ends(draw, "min", "max")
        if kind == "float32":
            yield exactly(draw.op, {}, images=draw.floats(shape), **attrs)
        else:
            yield exactly(draw.op, {"images": levels(draw, shape, kind)}, **attrs)
