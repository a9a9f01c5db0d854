"""A wheel holds only the folders that are packages, and of their data only what setup.cfg lists."""

from configparser import ConfigParser
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("package", ["graphops", "ops_registry"])
def test_every_file_reaches_the_wheel(package):
    settings = ConfigParser()
    settings.read(ROOT / "setup.cfg")
    patterns = ["*.py", *settings["options.package_data"]["*"].split(", ")]
    files = [file for file in (ROOT / package).rglob("[!.]*") if file.is_file() and "__pycache__" not in file.parts]
    assert [file for file in files if not file.with_name("__init__.py").exists()] == []
    assert [file for file in files if not any(map(file.match, patterns))] == []
