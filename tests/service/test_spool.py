import os
import tempfile
from pathlib import Path

from booteval_service import spool


def test_only_abandoned_folders_of_ours_are_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", os.environ.get("TMPDIR", ""))
    monkeypatch.setattr(tempfile, "tempdir", tempfile.tempdir)
    abandoned, theirs = tmp_path / "booteval-spool-old", tmp_path / "booteval-spool-theirs"
    abandoned.mkdir(), theirs.mkdir(), (abandoned / spool.MARK).touch()
    with spool.private_folder(tmp_path):
        first = Path(tempfile.gettempdir())
        with spool.private_folder(tmp_path):
            assert set(tmp_path.iterdir()) == {theirs, first, Path(tempfile.gettempdir())}
    assert list(tmp_path.iterdir()) == [theirs]
