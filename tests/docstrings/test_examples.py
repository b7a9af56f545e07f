"""The examples in TensorFlow's docstrings give the same results under `tensorlet.compat`, and the judge can tell."""

import numpy as np
import pytest
import tensorflow as tf

from tests.docstrings import outcomes
from tests.docstrings.examples import Docstring, Statement
from tests.docstrings.outcomes import ACCEPTED, AGREES, DIFFERS, LEFT_OUT, REFUSED, Failure
from tests.docstrings.values import common, describe, difference

# These show Python that AutoGraph cannot convert, for which `tf.function` never fails here.
ALLOWED_HERE = {"tf.unstack", "tf.errors.OperatorNotAllowedInGraphError"}
# This one reads a variable beside an assignment, with no order between the two, so TensorFlow's result varies.
RACING = {"tf.tuple"}


@pytest.mark.timeout(900)
def test_tensorflows_examples_give_the_same_results_or_are_refused_by_name():
    judgements = outcomes.compare(outcomes.run("tensorflow"))
    differing = [str(j) for j in judgements if j.verdict == DIFFERS and j.docstring.name not in RACING]
    assert not differing, "\n".join(differing)
    assert {j.docstring.name for j in judgements if j.verdict == ACCEPTED} == ALLOWED_HERE
    assert outcomes.share_that_agrees(judgements) >= 0.9
    assert len(judgements) > 400
    assert outcomes.tally(judgements)[LEFT_OUT] < 10


@pytest.mark.parametrize(
    "other",
    [tf.constant([1.0, 2.001]), tf.constant([1, 2]), tf.constant([[1.0, 2.0]]), np.float32([1, 2]), [1.0, 2.0], None],
)
def test_values_differ_by_elements_dtype_shape_and_kind(other):
    expected = describe({"a": (tf.constant([1.0, 2.0]),)}, tf)
    assert not difference(describe({"a": (tf.constant([1.0, 2.000001]),)}, tf), expected)
    assert difference(describe({"a": (other,)}, tf), expected)


def test_only_what_varies_between_runs_is_held_to_its_dtype_and_shape_alone():
    expected = common(*(describe([tf.constant([drawn]), 7], tf) for drawn in (0.1, 0.2)))
    assert not difference(describe([tf.constant([0.3]), 7], tf), expected)
    assert difference(describe([tf.constant([0.3]), 8], tf), expected)
    assert difference(describe([tf.constant(0.3), 7], tf), expected)


ONE, BAD = describe(1, tf), Failure(["ValueError", "Exception"], "")


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        ([ONE, Failure(["InvalidArgumentError", "ValueError"], "")], [ONE, BAD], AGREES),
        ([ONE, Failure(["TypeError"], "")], [ONE, BAD], DIFFERS),
        ([ONE, ONE], [ONE, BAD], ACCEPTED),
        ([Failure(["UnimplementedError"], "")], [ONE, BAD], REFUSED),
        ([describe(2, tf), BAD], [ONE, BAD], DIFFERS),
        ([], [ONE, BAD], DIFFERS),
        ([BAD], [BAD], LEFT_OUT),
    ],
)
def test_the_first_statement_that_disagrees_decides(ours, theirs, verdict):
    docstring = Docstring("tf", "tf.f", [Statement("f()", False), Statement("f(None)", True)])
    assert outcomes.judge(docstring, ours, theirs).verdict == verdict
