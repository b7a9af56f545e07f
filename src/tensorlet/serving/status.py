"""How a failure is told to a client."""

from tensorlet.core import errors, logs
from tensorlet.core.errors import Code

# gRPC sends a message in a header, percent-encoded, and clients drop headers of over 8 KiB.
_MAX_MESSAGE_BYTES = 2000

HTTP_STATUS = {
    Code.INVALID_ARGUMENT: 400,
    Code.FAILED_PRECONDITION: 400,
    Code.OUT_OF_RANGE: 400,
    Code.UNAUTHENTICATED: 401,
    Code.PERMISSION_DENIED: 403,
    Code.NOT_FOUND: 404,
    Code.ALREADY_EXISTS: 409,
    Code.ABORTED: 409,
    Code.RESOURCE_EXHAUSTED: 429,
    Code.CANCELLED: 499,
    Code.UNIMPLEMENTED: 501,
    Code.UNAVAILABLE: 503,
    Code.DEADLINE_EXCEEDED: 504,
}
"""Any other code is 500."""


def as_op_error(error: Exception) -> errors.OpError:
    match error:
        case errors.OpError():
            return error
        case MemoryError():
            return errors.ResourceExhaustedError("there is not enough memory")
    logs.get_logger(__name__).error("A bug to report", exc_info=error)
    return errors.InternalError(f"{type(error).__name__}: this is a bug, and the server's log has the traceback")


def code_of(error: Exception) -> Code:
    """That of `as_op_error`, which also logs."""
    if isinstance(error, errors.OpError):
        return error.error_code
    return Code.RESOURCE_EXHAUSTED if isinstance(error, MemoryError) else Code.INTERNAL


def message_of(error: errors.OpError) -> str:
    """Its message as valid Unicode of a bounded length."""
    encoded = error.message.replace("allow_files=True", "--allow_files").encode(errors="backslashreplace")
    return encoded[:_MAX_MESSAGE_BYTES].decode(errors="ignore") + ("..." if len(encoded) > _MAX_MESSAGE_BYTES else "")
