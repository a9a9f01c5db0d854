"""What a write that is killed leaves behind."""

import time

import pytest

from graphops.atomic import replacing

KILLED = """
import os, pathlib
from graphops.atomic import replacing
folder = pathlib.Path({!r})
with replacing(folder / "file"), replacing(folder / "second"):
    os._exit(0)
"""


@pytest.mark.parametrize(("hours", "drafts"), [(1, 2), (25, 0)])
def test_a_later_write_removes_the_drafts_of_over_a_day_ago(python, tmp_path, monkeypatch, hours, drafts):
    python(KILLED.format(str(tmp_path)))
    (own := tmp_path / ".graphops-notes.tmp").touch()
    later = time.time() + hours * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    with replacing(written := tmp_path / "other"):
        pass
    left = set(tmp_path.iterdir())
    assert left >= {own, written}
    assert len(left) == 2 + drafts
