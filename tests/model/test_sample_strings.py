import pytest

import tensorlet as tl
from tensorlet import proto
from tensorlet.model import sample_strings

FEATURES = {
    "size": tl.io.FixedLenFeature([2, 3], tl.float32),
    "word": tl.io.FixedLenFeature([], tl.string),
    "steps": tl.io.FixedLenSequenceFeature([2], tl.int64, allow_missing=True),
    "tags": tl.io.VarLenFeature(tl.int64),
}


def directly(records):
    return tl.io.parse_example(records, FEATURES)["size"]


def in_a_loop(records):
    return tl.map_fn(lambda x: tl.io.parse_single_example(x, FEATURES)["size"], records, fn_output_signature=tl.float32)


def in_a_dataset(records):
    dataset = tl.data.Dataset.from_tensors(records).apply(tl.data.experimental.parse_example_dataset(FEATURES))
    return dataset.map(lambda features: features["size"]).get_single_element()


@pytest.mark.parametrize("parse", [directly, in_a_loop, in_a_dataset])
def test_a_made_up_example_has_each_dense_feature(parse):
    function = tl.function(parse).get_concrete_function(tl.TensorSpec([None], tl.string))
    record = sample_strings.guess(function.bound_call.function)
    features = proto.Example.FromString(record).features.feature
    counts = {key: len(getattr(feature, feature.WhichOneof("kind")).value) for key, feature in features.items()}
    assert counts == {"size": 6, "word": 1, "steps": 2}
    assert function(tl.constant([record])).shape == (1, 2, 3)
