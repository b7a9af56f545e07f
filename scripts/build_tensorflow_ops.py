"""Lists the op types of the installed TensorFlow, by which the C library tells an op that we lack from a mistake."""

from pathlib import Path

TARGET = Path(__file__).resolve().parents[1] / "src" / "tensorlet" / "capi" / "tensorflow_ops.txt"


def build():
    import tensorflow as tf

    return "".join(f"{name}\n" for name in sorted(vars(tf.raw_ops)) if name[0].isupper())


if __name__ == "__main__":
    TARGET.write_text(build())
