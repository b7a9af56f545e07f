"""Ops that read and write files and checkpoints, as far as the environment's file policy lets them."""

import weakref
from collections.abc import Iterable
from operator import call
from typing import TYPE_CHECKING

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.environment import Assets, FilePolicy, KernelContext
from tensorlet.core.facts import Fact
from tensorlet.core.registry import Tag, op
from tensorlet.core.shapes import Shape
from tensorlet.core.signature import as_bytes, as_text
from tensorlet.fs.mounts import Member, Mount
from tensorlet.fs.patterns import matcher, tensorflow_prefix
from tensorlet.ops.strings.common import items, scalar, scalar_shape, vector

if TYPE_CHECKING:  # The formats bring in protobuf, so kernels import them on first use.
    from tensorlet.formats.checkpoint import Checkpoint

_WRITES = Tag.FILES | Tag.EFFECT


def _text(array: Array, name: str) -> str:
    if array.size != 1:
        raise errors.InvalidArgumentError(f"{name} must be one string, not {array.size}")
    return as_text(array.item())


def _texts(array: Array, name: str, count: int) -> list[str]:
    if array.shape != (count,):
        raise errors.InvalidArgumentError(f"{name} must have the shape [{count}], not {list(array.shape)}")
    return list(map(as_text, array.tolist()))


def permitted_asset(path: str, policy: FilePolicy) -> bytes | None:
    """The content of a model's asset, or None for another file that may be read."""
    if (content := policy.assets.files.get(Assets.key(path))) is not None:
        return content
    policy.check_read(path)
    if policy.assets.lacks(path):
        raise errors.NotFoundError(f"{path!r} was missing or unreadable when the model was loaded")
    return None


def read_permitted(filename: Array, ctx: KernelContext) -> bytes:
    path = as_text(scalar(filename, "filename"))
    return fs.read_bytes(path) if (content := permitted_asset(path, ctx.env.files)) is None else content


@op("ReadFile(filename: string) -> (contents: string)", shape=scalar_shape, tags=Tag.FILES)
def read_file(filename: Array, *, ctx: KernelContext) -> bytes:
    return read_permitted(filename, ctx)


@op("WriteFile(filename: string, contents: string)", tags=_WRITES)
def write_file(filename: Array, contents: Array, *, ctx: KernelContext) -> None:
    path, data = as_text(scalar(filename, "filename")), scalar(contents, "contents")
    ctx.env.files.check_write(path)
    fs.make_dirs(fs.dirname(path))
    fs.write_bytes(path, data)


@op("MatchingFiles(pattern: string) -> (filenames: string)", shape=lambda pattern: (None,), tags=Tag.FILES)
def matching_files(patterns: Array, *, ctx: KernelContext) -> Array:
    if patterns.ndim > 1:
        raise errors.InvalidArgumentError(f"the patterns must be a scalar or a vector, not of rank {patterns.ndim}")
    texts = map(as_text, items(patterns))
    found = [tensorflow_prefix(pattern) + path for pattern in texts for path in _glob(pattern, ctx.env.files)]
    return vector(sorted(map(as_bytes, found)))


def _glob(pattern: str, policy: FilePolicy) -> Iterable[str]:
    key = Assets.key(pattern)
    if key in policy.assets.files:
        return [pattern]
    if key.startswith(policy.assets.directories):
        tests = list(map(matcher, key.split("/")))
        paths = {tuple(path.split("/")[: len(tests)]) for path in policy.assets.files}
        return ["/".join(path) for path in paths if len(path) == len(tests) and all(map(call, tests, path))]
    policy.check_read(pattern)
    found = fs.glob(pattern)
    for path in found:
        policy.check_read(path)
    return found


@op("ShardedFilename(basename: string, shard: int32, num_shards: int32) -> (filename: string)", shape=scalar_shape)
def sharded_filename(basename: Array, shard: Array, count: Array) -> bytes:
    return b"%s-%05d-of-%05d" % (scalar(basename, "basename"), scalar(shard, "shard"), scalar(count, "num_shards"))


@op("ShardedFilespec(basename: string, num_shards: int32) -> (filename: string)", shape=scalar_shape)
def sharded_filespec(basename: Array, count: Array) -> bytes:
    return b"%s-?????-of-%05d" % (scalar(basename, "basename"), scalar(count, "num_shards"))


def _open(prefix: str, ctx: KernelContext, tensors: int = 1) -> "Checkpoint":
    """Opens a checkpoint. One that the caller named is trusted; any other needs permission for each file.

    A model has its own in memory during the load, and always those among its assets. Another is read in one pass if
    most of its tensors are wanted.
    """
    from tensorlet.formats import checkpoint
    from tensorlet.formats.checkpoint import paths

    policy = ctx.env.files
    opened = ctx.env.services.get(checkpoint.OpenCheckpoints)
    for name in (prefix, paths.strip_suffix(prefix)):  # A V1 saver names its shards by a pattern.
        if opened and name in opened:
            return opened[name]
    own = paths.strip_suffix(Assets.key(prefix))
    held = {path: data for path, data in policy.assets.files.items() if paths.strip_suffix(path) == own}
    if held:
        mount = Mount("assets", {fs.basename(path): Member.of(data) for path, data in held.items()})
        source = checkpoint.open_checkpoint(fs.join(mount.root, fs.basename(prefix)))
        weakref.finalize(source, mount.close)
        return source
    policy.check_read(prefix)
    permit = (lambda path: None) if prefix in policy.checkpoints else policy.check_read
    source = checkpoint.open_checkpoint(prefix, permit=permit)
    if 2 * tensors > len(source):
        source.preload()
    return source


def _read(source: "Checkpoint", name: str, shape_and_slice: str, dtype: DType) -> Array:
    if source.dtype(name) is not dtype:
        raise errors.InvalidArgumentError(f"{name!r} is {source.dtype(name)} in {source.prefix!r}, not {dtype}")
    return source.read(name, shape_and_slice)


def _restored_shapes(prefix: Fact, names: Fact, specs: Fact) -> list[Shape] | None:
    from tensorlet.formats.checkpoint.slices import Slice

    if specs.value is None:
        return None
    return [Slice.parse(as_text(spec)).shape if spec else None for spec in items(specs.value)]


@op(
    "RestoreV2(prefix: string, tensor_names: string, shape_and_slices: string) -> (tensors: dtypes)",
    "dtypes: list(type) >= 1",
    shape=_restored_shapes,
    tags=Tag.FILES,
)
def restore_v2(
    prefix: Array, names: Array, specs: Array, *, dtypes: tuple[DType, ...], ctx: KernelContext
) -> list[Array]:
    count = len(dtypes)
    wanted = zip(_texts(names, "tensor_names", count), _texts(specs, "shape_and_slices", count), dtypes, strict=True)
    source = _open(_text(prefix, "prefix"), ctx, count)
    return [_read(source, *request) for request in wanted]


@op(
    "RestoreSlice(file_pattern: string, tensor_name: string, shape_and_slice: string) -> (tensor: dt)",
    "dt: type; preferred_shard: int = -1",
    tags=Tag.FILES,
    ignores="preferred_shard",
)
def restore_slice(pattern: Array, name: Array, spec: Array, *, dt: DType, ctx: KernelContext) -> Array:
    source = _open(_text(pattern, "file_pattern"), ctx)
    return _read(source, _text(name, "tensor_name"), _text(spec, "shape_and_slice"), dt)


@op(
    "Restore(file_pattern: string, tensor_name: string) -> (tensor: dt)",
    "dt: type; preferred_shard: int = -1",
    tags=Tag.FILES,
    ignores="preferred_shard",
)
def restore(pattern: Array, name: Array, *, dt: DType, ctx: KernelContext) -> Array:
    return restore_slice(pattern, name, vector([b""]), dt=dt, ctx=ctx)


@op(
    "SaveV2(prefix: string, tensor_names: string, shape_and_slices: string, tensors: dtypes)",
    "dtypes: list(type) >= 1",
    tags=_WRITES,
)
def save_v2(
    prefix: Array, names: Array, specs: Array, tensors: list[Array], *, dtypes: tuple[DType, ...], ctx: KernelContext
) -> None:
    from tensorlet.formats import checkpoint

    path, count = _text(prefix, "prefix"), len(tensors)
    ctx.env.files.check_write(path)
    entries = map(
        checkpoint.Entry,
        _texts(names, "tensor_names", count),
        tensors,
        dtypes,
        _texts(specs, "shape_and_slices", count),
    )
    checkpoint.write_checkpoint(path, entries)


@op(
    "MergeV2Checkpoints(checkpoint_prefixes: string, destination_prefix: string)",
    "delete_old_dirs: bool = True; allow_missing_files: bool = False",
    tags=_WRITES,
)
def merge_v2_checkpoints(
    prefixes: Array, destination: Array, *, delete_old_dirs: bool, allow_missing_files: bool, ctx: KernelContext
) -> None:
    from tensorlet.formats import checkpoint

    sources = _texts(prefixes, "checkpoint_prefixes", prefixes.size)
    target = as_text(scalar(destination, "destination_prefix"))
    for path in (target, *sources):
        ctx.env.files.check_write(path)
    checkpoint.merge_checkpoints(sources, target, delete_old_dirs=delete_old_dirs, allow_missing=allow_missing_files)
