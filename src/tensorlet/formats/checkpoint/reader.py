"""What the readers of both formats share."""

import abc
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from tensorlet import proto
from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.resources import Var
from tensorlet.core.tensor_proto import decode_known_shape
from tensorlet.formats.checkpoint import slices, wire
from tensorlet.formats.checkpoint.slices import Slice

FORMAT_VERSION = 1  # Of both formats.

Piece: TypeAlias = tuple[str, Slice]
"""A tensor's name, and one of the slices in which it is stored."""


class MissingTensorError(errors.NotFoundError, KeyError):
    """NOT_FOUND, and also what a mapping raises."""

    def __str__(self) -> str:
        return self.message


class Layout(NamedTuple):
    """How a tensor is stored."""

    dtype_number: int  # Not yet a DType: one tensor of a type that we lack must not hide the others.
    shape: tuple[int, ...]
    pieces: list[Slice]

    @classmethod
    def decode(cls, dtype: int, shape: proto.TensorShapeProto, pieces: list[proto.TensorSliceProto]) -> "Layout":
        if dtype == proto.DT_INVALID:
            raise wire.DamageError("a tensor has no dtype")
        sizes = decode_known_shape(shape)
        return cls(dtype, sizes, [Slice.from_proto(piece, sizes) for piece in pieces] or [Slice.whole(sizes)])


class Checkpoint(Mapping[str, Array]):
    """Names to read-only arrays, each read and checked when it is asked for. One checkpoint serves many threads.

    Strings come as object arrays of `bytes`, and variants as object arrays of `VariantTensorDataProto`.
    """

    def __init__(self, prefix: str, layouts: dict[str, Layout], listing_file: str) -> None:
        self.prefix = prefix
        self._layouts = layouts
        self._listing_file = listing_file
        self._memory: dict[Piece, Array | errors.OpError] | None = None
        """After `preload`, each piece in its format's own form, or why it could not be read."""
        self._variables: dict[Piece, Var] = {}

    def dtype(self, name: str) -> DType:
        return dtypes.from_number(self._layout(name).dtype_number)

    def shape(self, name: str) -> tuple[int, ...]:
        return self._layout(name).shape

    def read(self, name: str, shape_and_slice: str = "") -> Array:
        """A tensor, or the part of it that a spec such as "10 4 2,3:-" names, however it was partitioned."""
        layout = self._layout(name)
        wanted = Slice.parse(shape_and_slice) if shape_and_slice else Slice.whole(layout.shape)
        if wanted.full_shape != layout.shape:
            raise errors.InvalidArgumentError(
                f"{name!r} has the shape {list(layout.shape)} in {self.prefix!r}, not {list(wanted.full_shape)}"
            )
        try:
            value = slices.assemble(wanted, layout.pieces, self.dtype(name), lambda piece: self._value(name, piece))
        except wire.DamageError as error:
            raise errors.InvalidArgumentError(f"Cannot read {name!r} from {self._listing_file!r}: {error}") from None
        value.flags.writeable = False
        return value

    def preload(self) -> None:
        """Reads every tensor into memory and closes the files. Reads then share that memory."""
        if self._memory is None:
            self._memory = self._read_all()

    def hand_over(self, variables: Iterable[Var]) -> None:
        """Lets each variable that was restored from here stand for its piece, so that an assignment frees the piece."""
        owners = {_address(value): var for var in variables if (value := var.peek()) is not None and value.size}
        memory = self._memory or {}
        for piece, data in list(memory.items()):
            if not isinstance(data, errors.OpError) and _address(data) in owners:
                self._variables[piece] = owners[_address(data)]
                del memory[piece]

    def held(self, min_bytes: int) -> list[str]:
        """The tensors of which a piece of at least this size is in memory, and has not been handed over."""
        memory = self._memory or {}
        return [name for (name, _), data in memory.items() if getattr(data, "nbytes", 0) >= min_bytes]

    def release(self, names: Iterable[str]) -> None:
        """Frees preloaded tensors that are not going to be read again."""
        memory = self._memory or {}
        for name in names:
            for piece in self._layout(name).pieces:
                if (name, piece) in memory:
                    memory[name, piece] = errors.FailedPreconditionError(f"{name!r} has been restored and freed")

    def detached(self) -> "Checkpoint":
        """A preloaded checkpoint as one that knows nothing of files, and so can be pickled."""
        values: dict[Piece, Array | errors.OpError] = {}
        for piece in self._memory or {}:
            try:
                values[piece] = self._read(*piece)
            except errors.OpError as error:
                values[piece] = errors.from_code(error.error_code, error.message)
        twin = _DecodedCheckpoint(self.prefix, self._layouts, self._listing_file)
        twin._memory, twin._variables = values, self._variables
        return twin

    def _value(self, name: str, piece: Slice) -> Array:
        owner = self._variables.get((name, piece))
        return self._read(name, piece) if owner is None else owner.read().view()

    def _in_memory(self, name: str, piece: Slice) -> Array | None:
        found = None if self._memory is None else self._memory[name, piece]
        if isinstance(found, errors.OpError):
            raise errors.from_code(found.error_code, found.message)
        return found

    @abc.abstractmethod
    def _read_all(self) -> dict[Piece, Array | errors.OpError]:
        """Reads every piece and closes the files."""

    @abc.abstractmethod
    def _read(self, name: str, piece: Slice) -> Array:
        """One stored piece of a tensor."""

    def _layout(self, name: str) -> Layout:
        if name not in self._layouts:
            raise MissingTensorError(f"{self.prefix!r} has no tensor {name!r}; it has {errors.choices(self)}")
        return self._layouts[name]

    def __getitem__(self, name: str) -> Array:
        return self.read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._layouts

    def __iter__(self) -> Iterator[str]:
        return iter(self._layouts)

    def __len__(self) -> int:
        return len(self._layouts)

    def __repr__(self) -> str:
        return f"<Checkpoint {self.prefix!r} with {len(self)} tensors>"


class _DecodedCheckpoint(Checkpoint):
    def _read_all(self) -> dict[Piece, Array | errors.OpError]:
        return self._memory or {}

    def _read(self, name: str, piece: Slice) -> Array:
        value = self._in_memory(name, piece)
        assert value is not None
        return value


def _address(array: Array) -> tuple[int, int]:
    return array.ctypes.data, array.nbytes


def key_of(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def name_of(key: bytes) -> str:
    return key.decode(errors="surrogateescape")


def check_version(version: proto.VersionDef, path: str) -> None:
    if version.min_consumer > FORMAT_VERSION or FORMAT_VERSION in version.bad_consumers:
        raise errors.UnimplementedError(f"{path!r} is in a newer checkpoint format (version {version.producer})")
