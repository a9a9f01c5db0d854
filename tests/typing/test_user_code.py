"""The program that the type checkers read is also one that works."""

import runpy
from pathlib import Path


def test_it_runs(tmp_path):
    runpy.run_path(str(Path(__file__).with_name("user_code.py")))["main"](tmp_path / "model")
    assert (tmp_path / "model/saved_model.pb").exists()
