"""TensorFlow's checkpoints: V2 bundles, read and written, and V1 files, read."""

from tensorlet.formats.checkpoint.opening import OpenCheckpoints, open_checkpoint, read_checkpoint
from tensorlet.formats.checkpoint.reader import Checkpoint
from tensorlet.formats.checkpoint.writer import Entry, merge_checkpoints, write_checkpoint

__all__ = [
    "Checkpoint",
    "Entry",
    "OpenCheckpoints",
    "merge_checkpoints",
    "open_checkpoint",
    "read_checkpoint",
    "write_checkpoint",
]
