"""The ways to give `graphops run` its inputs, and to get its results."""

import wave
from pathlib import Path

import numpy as np
import pytest

import graphops
from graphops import ops


@pytest.fixture
def echo(cli):
    """Write a model that gives back its input `x`, and return its file."""

    def write(dtype, shape=None):
        with graphops.Graph() as graph:
            ops.Identity(graphops.placeholder(dtype, shape, name="x"), name="y")
        graphops.write_graph(graph, "echo.pb")
        return "echo.pb"

    return write


@pytest.mark.parametrize(
    ("dtype", "shape", "text", "expected"),
    [
        ("float32", None, "1.0", 1.0),
        ("float32", None, ".5", 0.5),
        ("float32", None, "-inf", "-Infinity"),
        ("float32", None, "[1, NaN]", [1.0, "NaN"]),
        ("float32", [None, 2], "0", [[0.0, 0.0]]),
        ("float64", None, "0.1", 0.1),
        ("bfloat16", None, "1.5", 1.5),
        ("complex64", None, "1+2j", [1.0, 2.0]),
        ("int64", None, f"[[{2**62 + 1}]]", [[2**62 + 1]]),
        ("quint8", None, "[3, 255]", [3, 255]),
        ("bool", None, "false", False),
        ("bool", None, "True", True),
        ("string", [None], "naïve = 1", ["naïve = 1"]),
        ("string", None, "12", "12"),
        ("string", None, "long " * 100, "long " * 100),
        ("string", None, "[sic] it", "[sic] it"),
        ("string", None, '["a", "b"]', ["a", "b"]),
        ("string", None, '"@a.npy"', "@a.npy"),
    ],
)
def test_a_literal_is_read_for_its_tensor(cli_json, echo, dtype, shape, text, expected):
    result = cli_json("run", echo(dtype, shape), "--input", f"x={text}")["outputs"]["y"]
    assert (result["dtype"], result["values"]) == (dtype, expected)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (["x=one.npz"], 1),
        (["x=two.npz"], 2),
        (["x=two.npz:y:0"], 3),
        (["all.npz"], 4),
        (["x=5", "all.npz"], 5),
    ],
)
def test_arrays_come_from_an_archive(cli_json, echo, inputs, expected):
    np.savez("one.npz", 1)
    np.savez_compressed("two.npz", **{"x": 2, "y:0": 3})
    np.savez("all.npz", x=4)
    options = [f"--input={text}" for text in inputs]
    assert cli_json("run", echo("int32"), *options)["outputs"]["y"]["values"] == expected


@pytest.mark.parametrize(("dtype", "expected"), [("string", {"b64": "/w0KAA=="}), ("uint8", [255, 13, 10, 0])])
def test_a_files_bytes_arrive_unchanged(cli_json, echo, dtype, expected):
    Path("raw").write_bytes(b"\xff\r\n\0")
    assert cli_json("run", echo(dtype), "--input", "x=@raw")["outputs"]["y"]["values"] == expected


def test_a_model_decodes_a_wav_file(cli_json, graph):
    ops.DecodeWav(graphops.placeholder("string", [], name="wav_data"), name="decoded")
    graphops.write_graph(graph, "model.pb")
    with wave.open("a clip.wav", "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.int16([16384, 0]).tobytes())
    outputs = cli_json("run", "model.pb", "--input", "wav_data=@a clip.wav")["outputs"]
    assert [output["values"] for output in outputs.values()] == [[[0.5], [0.0]], 8000]


def test_random_inputs_follow_the_seed(cli_json, echo):
    model = echo("float32", [None, None])
    first, again, other = (cli_json("run", model, "--random", "--seed", seed)["outputs"]["y"] for seed in (1, 1, 2))
    assert first == again != other
    assert first["shape"] == [1, 32]
    assert cli_json("run", model, "--shape", "x=2,3", "-o", "y.npz") == {
        "outputs": {"y": {"dtype": "float32", "shape": [2, 3]}}
    }


@pytest.mark.parametrize(
    ("dtype", "shape", "text", "message"),
    [
        ("int32", None, "x=2.5", "2.5 cannot be held by int32"),
        ("int32", None, "x=[[1], [2, 3]]", "is not an array"),
        ("int32", None, "x={'a': 1}", "cannot be held by int32"),
        ("int32", None, "x=" + "[" * 5000, "is not a number"),
        ("int32", [3], "x=[1]", "its shape is [1]"),
        ("int32", [2**40, 2**40], "x=1", "cannot feed"),
        ("int32", None, "x=@echo.pb", "can only be a string or uint8"),
        ("string", None, "x=echo.pb", "give x=@echo.pb for its bytes"),
        ("string", None, "x=@absent.wav", "absent.wav"),
        ("int32", None, "x=~no such user/a.npy", "~no such user/a.npy"),
        ("int32", None, "x=two.npz", "there is only 'a', 'b'"),
        ("int32", None, "two.npz", "no input named 'a'"),
        ("int32", None, "cut.npz", "cannot be read as a .npz file"),
        ("int32", None, "x=pickled.npz", "cannot be read as a .npz file"),
    ],
)
def test_a_bad_value_gets_a_message(cli, echo, dtype, shape, text, message):
    np.savez("two.npz", a=1, b=2)
    np.savez("pickled.npz", np.array([None]))
    Path("cut.npz").write_bytes(Path("two.npz").read_bytes()[:-30])
    result = cli("run", echo(dtype, shape), "--input", text)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_several_signatures_need_a_choice(cli, cli_json, session):
    x = graphops.placeholder("float32", [], name="x")
    graphops.save(session, "export", {"twice": ({"a": x}, {"b": x + x}), "same": ({"a": x}, {"b": x})})
    assert "choose one of 'same', 'twice' with --signature" in cli("run", "export", "--input", "a=2").stderr
    assert cli_json("run", "export", "--signature", "twice", "--input", "a=2")["outputs"]["b"]["values"] == 4


def test_the_first_nan_is_named(cli, cli_json, graph):
    ops.Sqrt(graphops.placeholder("float32", [None], name="x"), name="root") + 1
    graphops.write_graph(graph, "model.pb")
    found = cli_json("run", "model.pb", "--input", "x=[4, -1, -1]", "--find-nan", status=3)["first_nan"]
    assert [found[key] for key in ("name", "type", "count", "index")] == ["root", "Sqrt", 2, [1]]
    assert "Sqrt node 'root'" in cli("run", "model.pb", "--input", "x=-1", "--find-nan").stdout
    sound = cli("run", "model.pb", "--input", "x=4", "--find-nan")
    assert (sound.exit_code, sound.stderr) == (0, "No node gives a NaN.\n")
    assert sound.stdout.endswith("[3.]\n")


@pytest.mark.parametrize("options", [[], ["--find-nan"]])
def test_a_timeout_ends_an_endless_loop(cli, graph, options):
    start = graphops.placeholder("float32", [], name="x")
    graphops.while_loop(lambda x: x > 0, lambda x: [x + 1], [start])
    graphops.write_graph(graph, "model.pb")
    result = cli("run", "model.pb", "--input", "x=1", "--timeout", "0.05", *options)
    assert result.exit_code == 1
    assert "timeout" in result.stderr
