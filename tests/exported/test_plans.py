"""Common models stay in the engine, in one piece, also when their sizes keep changing."""

from unittest import mock

import keras
import tensorflow as tf

from tensorlet.compiler import cost, pipeline
from tensorlet.compiler.partition import Region
from tensorlet.model.loading import load
from tests.exported import harness
from tests.exported.layers import IMAGES, SEQUENCES, chain, masked


def cases():
    L = keras.layers
    yield (
        "dilated",
        chain([L.Conv2D(2, 3, padding="same", dilation_rate=2), L.DepthwiseConv2D(2, dilation_rate=3)], IMAGES),
    )
    yield "wavenet", chain([L.Conv1D(4, 2, padding="causal", dilation_rate=n) for n in (1, 2, 4)], SEQUENCES)
    yield "decoder", chain([L.Conv2DTranspose(2, 3, 2, "same"), L.Conv2DTranspose(2, 2, 3), L.UpSampling2D(2)], IMAGES)
    yield "resizing", chain([L.Resizing(5, 6), L.Conv2D(2, 3)], IMAGES)
    yield "recurrent", chain([L.LSTM(3, return_sequences=True), L.GRU(2, return_sequences=True)], SEQUENCES)
    yield "masked", masked(L, L.LSTM(3, return_sequences=True))
    heads = L.MultiHeadAttention(2, 2)
    yield "causal", harness.Case(lambda x: heads(x, x, use_causal_mask=True), SEQUENCES)
    for policy in ("mixed_float16", "mixed_bfloat16"):
        layers = [L.Conv2D(4, 3, activation="relu", dtype=policy), L.BatchNormalization(dtype=policy)]
        yield policy, chain([*layers, L.Dense(3, dtype=policy), lambda x: tf.cast(x, tf.float32)], IMAGES)


def test_no_op_is_left_to_numpy(tmp_path):
    recordings = harness.export(cases, tmp_path)
    model, left = load(tmp_path, backend="onnxruntime", threads=1), {}
    for name, recording in recordings.items():
        with (
            mock.patch.object(cost, "is_worth_an_engine"),
            mock.patch.object(pipeline, "Plan", wraps=pipeline.Plan) as plans,
        ):
            for feed, _ in recording.calls:
                model.signatures[name](feed)
        filled = [call.args[1] for call in plans.call_args_list if all(0 not in fact.shape for fact in call.args[2])]
        assert len(filled) >= 4
        left[name] = {step.op for steps in filled for step in steps if not isinstance(step, Region)}
    assert left == {name: set() for name in recordings}
