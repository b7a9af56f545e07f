# Written by scripts/build_protos.py. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf import any_pb2 as _any, wrappers_pb2 as _wrappers
from google.protobuf.internal import containers as _c
from google.protobuf.message import Message as _Message

from tensorlet.proto import base as _base, summaries as _summaries

class Histogram(_Message):
    min: _b.float
    max: _b.float
    num: _b.float
    sum: _b.float
    sum_squares: _b.float
    bucket_limit: _c.RepeatedScalarFieldContainer[_b.float]
    bucket: _c.RepeatedScalarFieldContainer[_b.float]
    def __init__(self, *, min: _b.float | None = ..., max: _b.float | None = ..., num: _b.float | None = ..., sum: _b.float | None = ..., sum_squares: _b.float | None = ..., bucket_limit: _t.Iterable[_b.float] | None = ..., bucket: _t.Iterable[_b.float] | None = ...) -> None: ...

class Image(_Message):
    height: _b.int
    width: _b.int
    colorspace: _b.int
    encoded_image_string: _b.bytes
    def __init__(self, *, height: _b.int | None = ..., width: _b.int | None = ..., colorspace: _b.int | None = ..., encoded_image_string: _b.bytes | None = ...) -> None: ...

class Audio(_Message):
    sample_rate: _b.float
    num_channels: _b.int
    length_frames: _b.int
    encoded_audio_string: _b.bytes
    content_type: _b.bytes
    def __init__(self, *, sample_rate: _b.float | None = ..., num_channels: _b.int | None = ..., length_frames: _b.int | None = ..., encoded_audio_string: _b.bytes | None = ..., content_type: _b.bytes | None = ...) -> None: ...

class Value(_Message):
    tag: _b.bytes
    simple_value: _b.float
    image: _summaries.Image
    histo: _summaries.Histogram
    audio: _summaries.Audio
    tensor: _b.bytes
    node_name: _b.bytes
    metadata: _b.bytes
    def __init__(self, *, tag: _b.bytes | None = ..., simple_value: _b.float | None = ..., image: _summaries.Image | None = ..., histo: _summaries.Histogram | None = ..., audio: _summaries.Audio | None = ..., tensor: _b.bytes | None = ..., node_name: _b.bytes | None = ..., metadata: _b.bytes | None = ...) -> None: ...

class Summary(_Message):
    value: _c.RepeatedCompositeFieldContainer[_summaries.Value]
    def __init__(self, *, value: _t.Iterable[_summaries.Value] | None = ...) -> None: ...
