"""A refusal names the library whose ops the model needs."""

import subprocess
import sys

import pytest

from tensorlet.core import errors
from tensorlet.formats.graph.nodes import require_ops

LIBRARIES = {
    "SimpleMLInferenceOpWithHandle": "Decision Forests",
    "Scann>ScannSearchBatched": "ScaNN",
    "Addons>ScannSearch": "ScaNN",
    "Addons>GatherTree": "TensorFlow Addons",
    "IO>AudioDecodeMP3": "TensorFlow I/O",
    "TFText>Utf8Binarize": "TensorFlow Text",
    "BoostedTreesPredict": "tf.estimator",
    "TRTEngineOp": "TF-TRT",
    "HorovodAllreduce": "Horovod",
}


@pytest.mark.parametrize("name", LIBRARIES)
def test_an_op_gets_the_advice_of_its_own_library_alone(name):
    with pytest.raises(errors.UnimplementedError, match=name) as refusal:
        require_ops([name, "MatMul"])
    advice = refusal.value.message.partition(". ")[2]
    assert {library for library in LIBRARIES.values() if library in advice} == {LIBRARIES[name]}


def test_sentencepiece_names_its_extra_where_that_is_absent():
    code = (
        "import sys; sys.modules['sentencepiece'] = None; import tensorlet.ops\n"
        "from tensorlet.formats.graph.nodes import require_ops\n"
        "require_ops(['WordpieceTokenizeWithOffsets', 'SentencepieceTokenizeOp'])"
    )
    message = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "supported: 'SentencepieceTokenizeOp'. " in message
    assert "tensorlet[text]" in message
