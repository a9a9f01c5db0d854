import json

import pytest
from click.testing import CliRunner

from graphops.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def cli_json(cli):
    """Run a command with `--json`, and parse what it prints as strictly as any other language would."""

    def run(*arguments, status=0):
        result = cli(*arguments, "--json")
        assert result.exit_code == status, result.output
        return json.loads(result.stdout, parse_constant=pytest.fail)

    return run
