import pytest

from booteval.errors import InputError
from booteval.limits import Limits
from booteval.tables.options import ReadOptions
from booteval.tables.readers.files import read_file


@pytest.fixture
def read(tmp_path):
    """The columns of a file with this content."""

    def read(content, charset=None, **limits):
        path = tmp_path / "upload[1]"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, Limits(**limits), ReadOptions(charset)).frame.to_dict(as_series=False)

    return read


@pytest.fixture
def refusal(read):
    """The error for a file with this content."""

    def refusal(content, charset=None, **limits):
        with pytest.raises(InputError) as caught:
            read(content, charset, **limits)
        return caught.value

    return refusal
