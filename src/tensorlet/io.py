"""`tl.io`: files, TFRecords, Examples, CSV and image files."""

from tensorlet import gfile as gfile
from tensorlet.api import io as _io
from tensorlet.api.io import *  # noqa: F403

__all__ = sorted([*_io.__all__, "gfile"])
