import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import graphops
from graphops.cpu.target import runnable_targets
from graphops.passes import verifier
from graphops.runtime.execution.pauses import PausedCall

settings.register_profile("graphops", deadline=None, derandomize=True, database=None)  # A call may compile.
settings.load_profile("graphops")
verifier.enabled = True
os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}


def pytest_addoption(pluginmanager):
    """In a checkout that is not installed, neither the plugin nor, in another process, the package would be found."""
    if not pluginmanager.has_plugin("graphops"):
        paths = filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
        os.environ.update(PYTEST_PLUGINS="graphops.testing.plugin", PYTHONPATH=os.pathsep.join(paths))
        pluginmanager.consider_env()


@pytest.fixture
def graph():
    with graphops.Graph() as graph:
        yield graph


@pytest.fixture
def session(graph):
    with graphops.Session(graph) as session:
        yield session


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=runnable_targets(), ids="{}-bit".format)
def vector_bits(request, monkeypatch):
    """Force each vector width that this machine can run."""
    monkeypatch.setenv("GRAPHOPS_VECTOR_BITS", str(request.param))
    return request.param


@pytest.fixture
def python():
    """Run a program in a new process, and return what it printed."""

    def run(program, **environment):
        command = [sys.executable, "-c", textwrap.dedent(program)]
        environment = os.environ | {name: str(value) for name, value in environment.items()}
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    return run


@pytest.fixture
def python_steps(monkeypatch):
    """A list that gets an item each time that a run leaves the tape for a step in Python."""
    steps, run_on_host = [], PausedCall._run_on_host
    monkeypatch.setattr(PausedCall, "_run_on_host", lambda *call: (steps.append(1), run_on_host(*call)))
    return steps


@pytest.fixture
def tf():
    import tensorflow

    return tensorflow
