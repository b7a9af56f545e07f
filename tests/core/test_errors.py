import pickle

import pytest

import tensorlet as tl


@pytest.mark.parametrize(
    ("args", "keywords", "op"),
    [
        (["gone"], {}, None),
        ([], {"message": "gone"}, None),
        ([None, "op", "gone"], {}, "op"),
        ([None], {"op": "op", "message": "gone"}, "op"),
        ([], {"node_def": None, "op": "op", "message": "gone"}, "op"),
    ],
)
def test_an_error_takes_its_message_alone_or_as_tensorflows_do(args, keywords, op):
    error = pickle.loads(pickle.dumps(tl.errors.NotFoundError(*args, **keywords)))
    assert (str(error), error.message, error.node_def, error.op) == ("gone", "gone", None, op)
