"""Lists, TensorArrays and tables over many steps and runs, which one op's samples cannot show."""

import gc
import random
import tracemalloc
from codecs import BOM_UTF8

import numpy as np
import pytest

from graphops import (
    FailedPreconditionError,
    Graph,
    InvalidArgumentError,
    NotFoundError,
    Session,
    ops,
    placeholder,
    while_loop,
)
from ops_registry.control.list_values import TensorList
from ops_registry.core import dtypes

FLOAT = np.dtype(np.float32)


def stack(handle):
    return ops.TensorListStack(handle, -1, element_dtype="float32")


def test_no_op_changes_an_earlier_version_of_a_list():
    with Graph() as graph:
        first = ops.TensorListFromTensor([1.0, 2.0, 3.0], -1)
        changed = ops.TensorListSetItem(first, 0, 9.0)
        popped = ops.TensorListPopBack(changed, -1, element_dtype="float32").output_handle
        versions = [first, changed, popped, ops.TensorListPushBack(popped, 7.0), ops.TensorListResize(popped, 3)]
        fetches = list(map(stack, reversed(versions)))
    results = Session(graph).run(fetches)
    assert [result.tolist() for result in results] == [[9, 2, 0], [9, 2, 7], [9, 2], [9, 2, 3], [1, 2, 3]]


def test_every_version_of_a_list_shows_what_a_copied_list_would():
    rng, versions = random.Random(0), [(TensorList(FLOAT, ()), [])]
    for step in range(1, 400):
        elements, model = rng.choice(versions[-5:])
        index = rng.choice([rng.randrange(700), len(model), max(len(model) - 1, 0)])
        if rng.random() < 0.3:
            versions.append((elements.resized(index), (model + [0] * index)[:index]))
        else:
            model = model + [0] * (index + 1 - len(model))
            model[index] = step
            versions.append((elements.written([index], [np.array(step, FLOAT)], grow=True), model))
    for elements, model in versions:
        assert elements.stacked(None).tolist() == model


def allocated_by(function):
    gc.collect()
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_write_to_a_long_list_copies_little():
    count, one = 200_000, np.ones((), FLOAT)
    long = TensorList(FLOAT, (), count).written(list(range(count)), [one] * count)
    assert allocated_by(lambda: long.written([count // 2], [one])) < 50_000
    assert allocated_by(lambda: long.written([count], [one], grow=True).resized(count)) < 100_000


def test_a_huge_declared_size_takes_no_memory():
    last = 2**31 - 2
    with Graph() as graph:
        reserved = ops.TensorListReserve([1000], last + 1, element_dtype="float32")
        written = ops.TensorListSetItem(reserved, last, np.ones(1000, FLOAT))
        from_list = ops.TensorListGather(written, [0, last], -1, element_dtype="float32")
        handle, flow = ops.TensorArrayV3(last + 1, dtype="float32")
        flow = ops.TensorArrayWriteV3(handle, last, np.ones(1000, FLOAT), flow)
        from_array = ops.TensorArrayGatherV3(handle, [0, last], flow, dtype="float32")
    run = Session(graph).make_callable([from_list, from_array])
    assert [result.sum(1).tolist() for result in run()] == [[0, 1000], [0, 1000]]
    assert allocated_by(run) < 1_000_000


def test_two_lists_that_start_alike_are_filled_apart_in_a_loop():
    def step(i, ups, downs):
        value = ops.Cast(i, DstT="float32")
        return i + 1, ops.TensorListSetItem(ups, i, value), ops.TensorListSetItem(downs, i, -value)

    with Graph() as graph:
        count = placeholder("int32", [])
        lists = [ops.TensorListReserve(-1, count, element_dtype="float32") for _ in range(2)]
        fetches = list(map(stack, while_loop(lambda i, *_: i < count, step, (0, *lists))[1:]))
    ups, downs = Session(graph).run(fetches, {count: 3000})
    assert ups.tolist() == (-downs).tolist() == list(range(3000))


def test_each_run_has_a_tensor_array_of_its_own():
    with Graph() as graph:
        x = placeholder("float32", [None])
        handle, flow = ops.TensorArrayV3(0, dtype="float32", dynamic_size=True)
        _, flow = while_loop(
            lambda i, _: i < ops.Size(x),
            lambda i, f: (i + 1, ops.TensorArrayWriteV3(handle, i, x[i] * 2, f)),
            (0, flow),
        )
        indices = ops.Range(0, ops.TensorArraySizeV3(handle, flow), 1)
        doubled = ops.TensorArrayGatherV3(handle, indices, flow, dtype="float32")
    session = Session(graph)
    assert session.run(doubled, {x: [1, 2, 3]}).tolist() == [2, 4, 6]
    assert session.run(doubled, {x: [5]}).tolist() == [10]


def test_a_closed_tensor_array_is_refused():
    with Graph() as graph:
        handle, flow = ops.TensorArrayV3(1, dtype="float32")
        with graph.control_dependencies([ops.TensorArrayCloseV3(handle)]):
            size = ops.TensorArraySizeV3(handle, flow)
    with pytest.raises(InvalidArgumentError, match="closed"):
        Session(graph).run(size)


def look_up(path, assets, words=("one", "two", "three", "four"), **attrs):
    with Graph() as graph:
        table = ops.HashTableV2(key_dtype="string", value_dtype="int64")
        ops.InitializeTableFromTextFileV2(table, str(path), **{"key_index": -2, "value_index": -1} | attrs)
        found = ops.LookupTableFindV2(table, words, np.int64(-1))
    return Session(graph, assets=assets).run(found).tolist()


@pytest.mark.parametrize("start", [b"", BOM_UTF8])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("final_newlines", [0, 1, 2])
def test_a_vocabulary_reads_alike_however_it_was_saved(tmp_path, start, newline, final_newlines):
    (tmp_path / "words.txt").write_bytes(start + newline.join([b"one", b"two", b"three"]) + newline * final_newlines)
    assert look_up("words.txt", tmp_path) == [0, 1, 2, -1]


@pytest.mark.parametrize(
    ("second_line", "problem"),
    [
        ("", "is empty"),
        ("two", "has 1 columns"),
        ("two\t2.5", "not a valid int64"),
        (f"two\t{2**63}", "not a valid int64"),
        ("one\t2", "both the values 1 and 2"),
    ],
)
def test_an_error_in_a_vocabulary_names_its_line(tmp_path, second_line, problem):
    (tmp_path / "words.txt").write_text(f"one\t1\n{second_line}\nthree\t3\n")
    with pytest.raises(InvalidArgumentError, match=f"line 2 of 'words.txt'.*{problem}"):
        look_up("words.txt", tmp_path, key_index=0, value_index=1)


def test_a_file_outside_the_assets_folder_is_never_read(tmp_path):
    assets, outside = tmp_path / "assets", tmp_path / "words.txt"
    assets.mkdir()
    outside.write_text("one\n")
    (assets / "link.txt").symlink_to(outside)
    for path in (outside, "../words.txt", "link.txt"):
        with pytest.raises(NotFoundError):
            look_up(path, assets)
    with pytest.raises(FailedPreconditionError, match="no assets folder"):
        look_up(outside, None)
    (assets / "words.txt").write_text("two\n")
    assert look_up(outside, assets) == [-1, 0, -1, -1]


def test_a_table_with_two_initializers_waits_to_be_given_one():
    with Graph() as graph:
        table = ops.HashTable(key_dtype="string", value_dtype="int32")
        _, second = (ops.InitializeTable(table, ["a"], [value]) for value in (1, 2))
        found = ops.LookupTableFind(table, "a", 0)
    session = Session(graph)
    with pytest.raises(FailedPreconditionError, match="no initializer"):
        session.run(found)
    session.run(second)
    assert session.run(found) == 2


@pytest.fixture
def counts():
    """A graph whose node "insert" sets the value of "key" to the table's size, and "found" looks up a, b and c."""
    with Graph() as graph:
        table = ops.MutableHashTableV2(key_dtype="string", value_dtype="int64", name="table")
        ops.LookupTableInsertV2(table, placeholder("string", [], "key"), ops.LookupTableSizeV2(table), name="insert")
        ops.LookupTableFindV2(table, ["a", "b", "c"], np.int64(-1), name="found")
    return graph


def test_a_clone_has_a_table_of_its_own(counts):
    session = Session(counts)
    session.run("insert", {"key": "a"})
    clone = session.clone()
    clone.run("insert", {"key": "b"})
    session.run("insert", {"key": "c"})
    assert session.run("found").tolist() == [0, -1, 1]
    session.reset()
    assert session.run("found").tolist() == [-1, -1, -1]
    assert clone.run("found").tolist() == [0, 1, -1]


def test_an_assignment_restores_what_a_session_held(counts):
    session = Session(counts)
    for key in "ca":
        session.run("insert", {"key": key})
    held = session.run("table")
    assert held.dtype == dtypes.variant
    with counts:
        restore = counts["table"].assignment(held)
    fresh = Session(counts)
    fresh.run(restore)
    assert fresh.run("found").tolist() == [1, -1, 0]


def test_a_loop_sees_its_own_insertions():
    def step(i):
        key = ops.Cast(i, DstT="int64")
        ops.LookupTableInsertV2(table, key + 1, ops.LookupTableFindV2(table, key, 1) * 2)
        return i + 1

    with Graph() as graph:
        table = ops.MutableHashTableV2(key_dtype="int64", value_dtype="int32")
        done = while_loop(lambda i: i < 5, step, [0])
        with graph.control_dependencies(done):
            power = ops.LookupTableFindV2(table, np.int64(5), 0)
    assert Session(graph).run(power) == 32
