"""Errors with TensorFlow's status codes: one subclass of `OpError` per code."""

import copy
import enum
from collections.abc import Iterable
from typing import Any, ClassVar, Self


class Code(enum.IntEnum):
    """A status code, numbered as in TensorFlow and gRPC."""

    OK = 0
    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    DATA_LOSS = 15
    UNAUTHENTICATED = 16


class OpError(Exception):
    """The base of every error that Tensorlet raises on purpose."""

    error_code: ClassVar[Code] = Code.UNKNOWN
    node_name: str | None = None
    """The node that failed, if the message names one."""
    is_recoverable = False
    """Whether it reports the loss of a recoverable task, which stops no other work of an asynchronous executor."""

    def __init__(self, *args: Any, node_def: Any = None, op: Any = None, message: Any = None) -> None:
        """Takes the message alone or, as in TensorFlow, a NodeDef, an operation and the message."""
        if len(args) == 1 and message is None:
            message = args[0]
        else:
            node_def, op, message = (*args, *(node_def, op, message)[len(args) :])[:3]
        self.node_def, self.op = node_def, op
        super().__init__(message)
        self.message: str = message

    def __str__(self) -> str:
        return str(self.message)

    def copy(self) -> Self:
        """The same error with no traceback. One that is raised many times would gather theirs, and their tensors."""
        return copy.copy(self)


class CancelledError(OpError):
    """The caller, or a failure elsewhere in the same step, ended the work."""

    error_code = Code.CANCELLED


class UnknownError(OpError):
    """A failure that no other code describes."""

    error_code = Code.UNKNOWN


class InvalidArgumentError(OpError):
    """An argument is wrong whatever the state of the system."""

    error_code = Code.INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    """The work outlasted its timeout."""

    error_code = Code.DEADLINE_EXCEEDED


class NotFoundError(OpError):
    """A file, op, function, signature or other named thing does not exist."""

    error_code = Code.NOT_FOUND


class AlreadyExistsError(OpError):
    """The thing to be created exists already."""

    error_code = Code.ALREADY_EXISTS


class PermissionDeniedError(OpError):
    """The caller or the model is not allowed to do this."""

    error_code = Code.PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    """Memory, disk space or a stated limit ran out."""

    error_code = Code.RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    """The system is not in the state that the request needs."""

    error_code = Code.FAILED_PRECONDITION


class AbortedError(OpError):
    """A concurrent change, such as a restarted peer, ended the work."""

    error_code = Code.ABORTED


class OutOfRangeError(OpError):
    """A read or an index went past the end."""

    error_code = Code.OUT_OF_RANGE


class UnimplementedError(OpError):
    """The request is valid but not supported."""

    error_code = Code.UNIMPLEMENTED


class InternalError(OpError):
    """An invariant broke: a bug to report."""

    error_code = Code.INTERNAL


class UnavailableError(OpError):
    """A peer or a store cannot be reached at present."""

    error_code = Code.UNAVAILABLE


class DataLossError(OpError):
    """Stored data is truncated or damaged."""

    error_code = Code.DATA_LOSS


class UnauthenticatedError(OpError):
    """Credentials are missing or wrong."""

    error_code = Code.UNAUTHENTICATED


_CLASSES = {int(error.error_code): error for error in OpError.__subclasses__()}


# Where TensorFlow's Python raises a built-in exception, ours is of that class too, so either `except` clause works.


class BadValueError(InvalidArgumentError, ValueError):
    """An argument has the right type but a wrong value."""


class BadTypeError(InvalidArgumentError, TypeError):
    """An argument has a wrong type or dtype."""


class OperatorNotAllowedInGraphError(BadTypeError):
    """Python needed the value of a tensor that is being traced, or that belongs to a graph."""


class BadIndexError(InvalidArgumentError, IndexError):
    """An index is outside its sequence."""


class BadKeyError(NotFoundError, KeyError):
    """A name is not among those of its graph or collection."""


class BadStateError(FailedPreconditionError, RuntimeError):
    """A function cannot be called in this mode, or at this time."""


class MissingFileError(NotFoundError, OSError):
    """A path does not hold what it should."""


def from_code(code: int, message: str) -> OpError:
    """The error for a numeric status code, such as one that arrived over the wire."""
    return _CLASSES.get(code, UnknownError)(message)


def choices(names: Iterable[object], limit: int = 20) -> str:
    """Lists names for a message. Quoting escapes any control characters that a model put in them."""
    quoted = [repr(name) for name in names]
    if len(quoted) > limit:
        return f"{', '.join(quoted[:limit])} and {len(quoted) - limit} more"
    return ", ".join(quoted) or "none"
