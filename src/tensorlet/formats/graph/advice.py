"""What to tell a user whose model needs ops that are lacking. A library's ops are known by how their names start."""

from collections.abc import Collection

_FEED = "Feed the tensors that they produce, or export the model without them."
_ADVICE = {
    ("XlaCallModule",): "The model was exported from JAX and needs the extra: pip install 'tensorlet[xla]'.",
    ("PyFunc", "EagerPyFunc"): (
        "The graph calls Python code that is not in the file. Feed the tensors that the call produces, or export the "
        "model without it."
    ),
    ("TFText>", "SentenceFragments", "PhraseTokenize", "ConstrainedSequence", "MaxSpanningTree", "RougeL"): (
        f"Tensorlet has the tokenizers of TensorFlow Text, but not these of its ops. {_FEED}"
    ),
    ("SentencepieceEncode", "SentencepieceDecode"): (
        "The model uses the old package tf-sentencepiece. Export it with TensorFlow Text's SentencepieceTokenizer."
    ),
    ("Sentencepiece",): "The model uses SentencePiece and needs the extra: pip install 'tensorlet[text]'.",
    ("SimpleML",): (
        "The model is from TensorFlow Decision Forests. The package ydf runs it without TensorFlow: "
        "ydf.from_tensorflow_decision_forests(path)."
    ),
    (
        "BoostedTrees",
        "IsBoostedTrees",
    ): "The model holds the boosted trees of tf.estimator, which only an old TensorFlow runs.",
    ("Scann>", "Addons>Scann"): (
        "The model holds a ScaNN index. Fetch the query's embedding and search with the package scann, or export the "
        "model with a brute-force index."
    ),
    ("Addons>",): f"The model uses the custom ops of TensorFlow Addons. {_FEED}",
    ("IO>",): "The model uses TensorFlow I/O. Read and decode outside the model, and feed the result.",
    ("TFRA>",): "The model uses TensorFlow Recommenders Addons. Export it with plain embedding tables.",
    ("Tfq",): f"The model uses the circuit ops of TensorFlow Quantum. {_FEED}",
    ("EntropyEncode", "EntropyDecode", "CreateRange", "RangeEncode", "RangeDecode", "UnboundedIndexRange"): (
        f"The model uses the range coders of TensorFlow Compression. {_FEED}"
    ),
    ("Horovod",): "The graph still holds Horovod's ops for training. Export it without Horovod.",
    ("TRTEngineOp", "InitializeTRTResource", "CreateTRTResourceHandle"): (
        "The model was converted by TF-TRT for TensorRT. Load the model from before the conversion."
    ),
    ("NeuronOp",): "The model was compiled by AWS Neuron. Load the model from before the compilation.",
    ("TPU", "ConfigureDistributedTPU"): "The graph was written for a TPU. Export the model for a CPU.",
}


def advice_for(missing: Collection[str]) -> list[str]:
    """A line for each library that one of the op types belongs to. The first that fits a name counts."""
    lines = (next((text for starts, text in _ADVICE.items() if name.startswith(starts)), None) for name in missing)
    return list(dict.fromkeys(filter(None, lines)))
