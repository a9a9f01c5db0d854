"""`examples/server.py`, with real clients on loopback."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@contextmanager
def serving(*arguments):
    command = [sys.executable, ROOT / "examples/server.py", "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            greeting, _, port = server.stdout.readline().rpartition(":")
            assert greeting == "Serving on http://127.0.0.1"

            def ask(path, document=None, method="POST", **headers):
                with closing(HTTPConnection("127.0.0.1", int(port), timeout=300)) as connection:
                    connection.request(method, path, None if document is None else json.dumps(document), headers)
                    response = connection.getresponse()
                    return response.status, json.load(response)

            yield ask
        finally:
            server.kill()


@pytest.fixture(scope="module")
def ask():
    with serving() as ask:
        yield ask


def test_clients_at_once_never_see_each_others_state(ask):
    def client(number):
        path = ask("/clients")[1]["client"]
        return [ask(path, {"x": [number, 2 * step]})[1]["mean"] for step in range(20)]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(client, range(6))) == [[[number, step] for step in range(20)] for number in range(6)]


def test_a_bad_request_leaves_the_state_alone(ask):
    path = ask("/clients")[1]["client"]
    assert ask(path, {"x": [2, 2]}) == (200, {"mean": [2, 2]})
    for document in ({"x": [1, 2, 3]}, {"y": 1}, {}, [1], None):
        status, answer = ask(path, document)
        assert status == 400
        assert "server.py" not in answer["error"]
    assert ask(path, **{"Content-Length": str(1 << 30)})[0] == 413
    assert ask(path, {"x": [4, 0]}) == (200, {"mean": [3, 1]})
    ask(path, method="DELETE")
    assert ask(path, {"x": [0, 0]})[0] == 404


def test_it_serves_a_saved_model():
    with serving(ROOT / "tests/data/models/tf2_state_and_assets/model") as ask:
        first, second = (ask("/clients")[1]["client"] for _ in range(2))
        assert [ask(path, {"words": ["c"]})[1]["after"] for path in (first, first, second)] == [102, 104, 102]
