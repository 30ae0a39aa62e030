"""Which code this is, so that no result mixes the work of two engines."""

import zlib
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

RELEASE = version("booteval")


def _engine_checksum() -> int:
    spec = find_spec("booteval")
    assert spec is not None
    files = sorted(Path(spec.origin or "").parent.rglob("*.py"))
    return zlib.crc32(b"".join(file.read_bytes() for file in files))


BUILD = f"{RELEASE}+{_engine_checksum():08x}"
"""The version with a checksum of the engine, since two installs from git can have one version number."""
