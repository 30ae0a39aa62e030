"""The URLs of data that is read where it lies, and whether one lies under another."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from booteval.errors import InputError, quote

_ANY_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
_READABLE = re.compile(r"(?i:(s3)://([\w.-]{1,255})|(file)://(?:localhost)?)(/[^\\\x00-\x1f]*)?", re.ASCII)


def is_url(source: object) -> bool:
    """Whether a caller's data is named by a URL, of whatever scheme."""
    return isinstance(source, str) and _ANY_URL.match(source) is not None


@dataclass(frozen=True)
class Address:
    """A bucket, or none for a disk, and the steps of a path."""

    bucket: str | None
    steps: tuple[str, ...]

    @classmethod
    def of(cls, url: str) -> "Address":
        """A file's URL may hold percent codes. A key in S3 is taken as it is written, as its own tools do."""
        if not (match := _READABLE.fullmatch(url)):
            detail = f"{quote(url)} is neither s3://bucket/folder/ nor file:///folder/."
            raise InputError("invalid_source", detail, "/dataset")
        written = match[4] or ""
        if {".", ".."} & {match[2], *re.split(r"[/\\]", unquote(written))} or "\0" in unquote(written):
            detail = f"{quote(url)} has . or .. as a step. Write the path in full."
            raise InputError("source_not_allowed", detail, "/dataset")
        path = written if match[1] else unquote(written)
        return cls(match[2], tuple(filter(None, path.split("/"))))

    @property
    def path(self) -> str:
        """As the file system or PyArrow's S3 takes it."""
        return "/".join([self.bucket or "", *self.steps]) or "/"

    def holds(self, other: "Address") -> bool:
        """Whole steps must agree, so `logs` does not hold `logs-private`."""
        return self.bucket == other.bucket and other.steps[: len(self.steps)] == self.steps
