"""What is within the stated limits on functions runs, and what is past them is refused before it is copied."""

import pytest

import graphops
from graphops import FailedPreconditionError, InvalidArgumentError, ResourceExhaustedError
from graphops.passes.pruning.prune import Copier
from ops_registry.core.function import MAX_NESTING

_TYPES = "{ list { type: DT_INT32 } }"
USES = {  # A node that applies the function F to the tensor X, and the name of its output.
    "call": ('op: "F" input: "X"', "y"),
    "branch": (
        f'op: "If" input: ["X", "X"] attr {{ key: "Tin" value {_TYPES} }} attr {{ key: "Tout" value {_TYPES} }}'
        'attr { key: "then_branch" value { func { name: "F" } } }'
        'attr { key: "else_branch" value { func { name: "same" } } }',
        "output",
    ),
    "loop": (
        f'op: "While" input: "X" attr {{ key: "T" value {_TYPES} }}'
        'attr { key: "cond" value { func { name: "same" } } } attr { key: "body" value { func { name: "F" } } }',
        "output",
    ),
}


def function(name, nodes, result):
    signature = f'name: "{name}" input_arg {{ name: "x" type: DT_INT32 }} output_arg {{ name: "y" type: DT_INT32 }}'
    return f'function {{ signature {{ {signature} }} {nodes} ret {{ key: "y" value: "{result}" }} }}'


@pytest.fixture
def chain(tmp_path):
    """Return a session whose functions each use the next `times` in a row. The last gives 0, or uses `last`."""

    def load(kind, depth, times=1, last=None):
        use, port = USES[kind]

        def user(name, callee):
            sources = ["x", *(f"n{step}:{port}:0" for step in range(times))]
            uses = [use.replace('"F"', f'"{callee}"').replace("X", source) for source in sources[:-1]]
            return function(name, " ".join(f'node_def {{ name: "n{n}" {u} }}' for n, u in enumerate(uses)), sources[-1])

        zero = function(f"f{depth}", 'node_def { name: "z" op: "Sub" input: ["x", "x"] }', "z:z:0")
        library = [user(f"f{level}", f"f{level + 1}") for level in range(1, depth)]
        library += [user(f"f{depth}", last) if last else zero, function("same", "", "x")]
        (tmp_path / "chain.pbtxt").write_text(
            'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }'
            f'node {{ name: "y" {use.replace("X", "x").replace("F", "f1")} }} library {{ {" ".join(library)} }}'
        )
        return graphops.load(tmp_path / "chain.pbtxt").session

    return load


@pytest.fixture
def nothing_is_copied(monkeypatch):
    monkeypatch.delattr(Copier, "computation")


@pytest.mark.parametrize("kind", USES)
def test_functions_run_as_deep_as_the_limit(chain, kind):
    assert chain(kind, MAX_NESTING).run("y:0", {"x": 5}) == 0


@pytest.mark.usefixtures("nothing_is_copied")
@pytest.mark.parametrize("kind", USES)
class TestRefusedAtOnce:
    def test_one_level_deeper(self, chain, kind):
        with pytest.raises(InvalidArgumentError, match="nested more than 64 deep"):
            chain(kind, MAX_NESTING + 1).run("y:0", {"x": 5})

    def test_a_small_file_that_doubles_at_each_level(self, chain, kind):
        with pytest.raises(ResourceExhaustedError, match="more than 2,000,000 nodes"):
            chain(kind, 40, times=2).run("y:0", {"x": 5})

    def test_recursion(self, chain, kind):
        with pytest.raises(InvalidArgumentError, match="calls itself: 'f2' -> 'f3' -> 'f2'"):
            chain(kind, 3, times=2, last="f2").run("y:0", {"x": 5})


@pytest.mark.parametrize("op", ['op: "Unpack" attr { key: "num" value { i: 600 } }', 'op: "Unknown"'])
def test_a_small_file_with_many_long_lists_of_outputs(tmp_path, monkeypatch, op):
    monkeypatch.setattr("graphops.formats.decoding.MAX_LIST_LENGTH", 1000)
    (tmp_path / "lists.pbtxt").write_text(
        'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }'
        f'node {{ name: "a" input: "x" {op} }} node {{ name: "b" input: "a:599" {op} }}'
        'node { name: "c" op: "Neg" input: "b:599" }'
    )
    with pytest.raises(ResourceExhaustedError, match=r"node 'b': .* more than 1,000 tensors in all"):
        graphops.load(tmp_path / "lists.pbtxt")


def test_initializers_that_wait_for_each_other(graph, session):
    variables = [graphops.variable(0)]
    for _ in range(MAX_NESTING):
        variables.append(graphops.variable(variables[-1] + 1))
    with pytest.raises(FailedPreconditionError, match="more than 64 initializers"):
        session.run(variables[-1])
    assert session.run(variables[-2]) == MAX_NESTING - 1
    assert session.run(variables[-1]) == MAX_NESTING
