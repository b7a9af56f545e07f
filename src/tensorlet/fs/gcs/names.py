"""The names of objects."""

import re
from typing import NamedTuple, Self

from tensorlet.core import errors
from tensorlet.fs import paths

_BUCKET = re.compile(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", re.ASCII)
_FORBIDDEN = re.compile(r"[\r\n\ud800-\udfff]")


class Name(NamedTuple):
    bucket: str
    key: str

    @classmethod
    def parse(cls, path: str) -> Self:
        scheme, bucket, rest = paths.parse(path)
        if scheme != "gs" or not _BUCKET.fullmatch(bucket):
            raise errors.InvalidArgumentError(f"{path!r} is not of the form gs://bucket/object")
        key = rest[1:]
        # The store forbids these names, and HTTP clients would resolve the dots to the address of the bucket.
        if key in (".", "..") or _FORBIDDEN.search(key):
            raise errors.InvalidArgumentError(f"{path!r} is not a valid name for an object")
        return cls(bucket, key)

    @classmethod
    def of_file(cls, path: str) -> Self:
        name = cls.parse(path)
        if not name.key or name.key.endswith("/"):
            raise errors.InvalidArgumentError(f"{path!r} names a bucket or a directory, not a file")
        return name

    def as_dir(self) -> Self:
        """The prefix of all that is in this directory, which is also the name of its marker."""
        return self._replace(key=f"{self.key.removesuffix('/')}/") if self.key else self

    def parents(self) -> list[Self]:
        """The directories above this name, outermost first, without the bucket's root."""
        return [self._replace(key=self.key[: at + 1]) for at, letter in enumerate(self.key[:-1]) if letter == "/"]

    def __str__(self) -> str:
        return f"gs://{self.bucket}/{self.key}"
