"""Writes src/tensorlet/ops/strings/scripts.txt: the length and the script of each run of code points.

These are Unicode's data under ICU's numbers, at the version that TensorFlow has. Run it when that changes.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf

TABLE = Path(__file__).resolve().parents[1] / "src" / "tensorlet" / "ops" / "strings" / "scripts.txt"

if __name__ == "__main__":
    scripts = tf.strings.unicode_script(tf.range(0x110000)).numpy()
    starts = np.flatnonzero(np.diff(scripts, prepend=-1))
    np.savetxt(TABLE, np.column_stack([np.diff(starts, append=len(scripts)), scripts[starts]]), "%d")
