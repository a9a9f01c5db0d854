"""What does not fit in memory is refused before it is touched. Each test runs in a child, under a cap of 2 GB."""

import textwrap

import pytest

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
import pathlib, time
import numpy as np
import graphops
from graphops import ops
from graphops.formats.checkpoints import write_checkpoint
from ops_registry.core.limits import memory

def refusal(function, *arguments):
    start = time.process_time()
    try:
        function(*arguments)
    except graphops.ResourceExhaustedError as error:
        assert time.process_time() - start < 1
        return " ".join(str(error).split())

graph = graphops.Graph().__enter__()
session = graphops.Session(graph, threads=1)
dims = graphops.placeholder("int64", [None], name="dims")
"""
MIB = 1 << 20
MACHINE = {"proc/meminfo": "MemTotal: 9000000 kB\nMemAvailable: 102400 kB\nSwapTotal: 900000 kB\nSwapFree: 102400 kB"}
VERSION_2 = {
    "proc/self/cgroup": "0::/pod/app",
    "sys/fs/cgroup/pod/app/memory.max": "max",
    "sys/fs/cgroup/pod/memory.max": 500 * MIB,
    "sys/fs/cgroup/pod/memory.current": 450 * MIB,
    "sys/fs/cgroup/pod/memory.stat": f"anon {300 * MIB}\nactive_file {50 * MIB}\ninactive_file {100 * MIB}",
}
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/outside/the/container",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": 500 * MIB,
    "sys/fs/cgroup/memory/memory.usage_in_bytes": 450 * MIB,
    "sys/fs/cgroup/memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {150 * MIB}",
}


@pytest.fixture
def capped(python):
    return lambda program: python(CAPPED + textwrap.dedent(program), OPENBLAS_NUM_THREADS=1).splitlines()


def test_a_file_of_100_bytes_declares_a_terabyte(capped, tmp_path):
    messages = capped(f"""
        from graphops.formats.messages import GraphDef
        for dtype, listed in [(1, {{"float_val": [1]}}), (1, {{"float_val": [1, 2]}}), (7, {{"string_val": [b"a"]}})]:
            tensor = {{"dtype": dtype, "tensor_shape": {{"dim": [{{"size": 2**38}}]}}, **listed}}
            node = {{"name": "c", "op": "Const", "attr": {{"dtype": {{"type": dtype}}, "value": {{"tensor": tensor}}}}}}
            file = pathlib.Path({str(tmp_path / "huge.pb")!r})
            assert file.write_bytes(GraphDef(node=[node]).SerializeToString()) <= 100
            print(refusal(lambda: graphops.load(file).session.run("c")))
    """)
    assert len(messages) == 3
    assert all(message.startswith("Const node 'c'") and "the process's limit" in message for message in messages), (
        messages
    )


def test_a_feed_asks_for_a_terabyte_or_for_just_too_much(capped):
    messages = capped("""
        filled = [ops.Fill(dims, value, name="Fill") for value in (1.0, "text")]
        reserved = ops.TensorListReserve(dims, 1, element_dtype="float32")
        stacked = ops.TensorListStack(reserved, -1, element_dtype="float32")
        for fetch in [*filled, ops.Sum(ops.Cumsum(filled[0], 0), 0), stacked]:
            session.run(fetch, {dims: [1]})
            for size in (2**38, 5 * 10**8):
                print(refusal(session.run, fetch, {dims: [size]}))
            assert session.run(fetch, {dims: [3]}).size
        print(refusal(session.run, dims, {dims: np.broadcast_to(0, 2**38)}))
    """)
    assert len(messages) == 9
    assert all("the process's limit" in message for message in messages), messages


def test_ops_whose_sizes_no_shape_rule_can_tell(capped):
    messages = capped(r"""
        most = 2**31 - 1
        wav = b"RIFF&\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0@\x1f\0\0\x80>\0\0\2\0\x10\0data\2\0\0\0\0\0"
        ids, splits, kinds = np.int64([0]), np.int64([0, 1]), ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]
        grams = dict(separator=" ", left_pad="", right_pad="", pad_width=-1, preserve_short_sequences=False)
        reserved = ops.TensorListReserve([1], most, element_dtype="float32")
        for op in [
            ops.AsString([1, 2], width=most),
            ops.DecodeWav(wav, desired_channels=most),
            ops.Mfcc(np.ones((1, 1, 257), "f4"), 16000, filterbank_channel_count=most),
            ops.RaggedTensorToTensor(-1, [1.0], 0.0, [np.int64(most), ids], row_partition_types=kinds),
            ops.RaggedRange(0, most - 1, 1),
            ops.StringNGrams(["a"], splits, ngram_widths=[10**6], **grams),
            ops.TensorListLength(ops.TensorListResize(ops.TensorListFromTensor(np.zeros((most, 0), "f4"), -1), 1)),
            ops.TensorListConcatV2(reserved, -1, ids[:0], element_dtype="float32"),
        ]:
            print(refusal(session.run, op))
    """)
    assert len(messages) == 8
    assert all("the process's limit" in message for message in messages), messages


@pytest.mark.parametrize(
    ("files", "holder"), [(MACHINE, "the machine"), (VERSION_2, "the control group"), (VERSION_1, "the control group")]
)
def test_memory_that_the_system_would_grant_but_does_not_have(capped, tmp_path, files, holder):
    """Each of these systems says that 200 MiB are free."""
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    messages = capped(f"""
        memory._ROOT = folder = pathlib.Path({str(tmp_path)!r})
        one, other = ops.Fill(dims, 1.0), ops.Fill(dims, 2.0)
        assert session.run(one, {{dims: [2**25]}}).all()
        print(refusal(session.run, [one, other], {{dims: [2**25]}}))
        print(refusal(session.run, one, {{dims: [2**26]}}))
    """)
    assert len(messages) == 2
    assert all(
        message.startswith("Fill node") and f"{holder} has {200 * MIB:,} of" in message for message in messages
    ), messages


def test_a_checkpoint_holds_more_than_fits(capped, tmp_path):
    (message,) = capped(f"""
        import os
        from graphops.formats.checkpoints import bundle, table
        prefix = pathlib.Path({str(tmp_path / "model")!r})
        write_checkpoint(prefix, {{}})
        os.truncate(bundle.shard_path(prefix, 0, 1), 2**32)
        entry = bundle.Entry(dtype=1, shape={{"dim": [{{"size": 2**30}}]}}, size=2**32)
        with bundle.index_path(prefix).open("wb") as file:
            records = {{b"": bundle.Header(num_shards=1), b"w": entry}}
            table.write_table(file, {{key: record.SerializeToString() for key, record in records.items()}})
        print(refusal(graphops.read_checkpoint(prefix).get, "w"))
    """)
    assert "float32[1073741824], needs 4,294,967,296 bytes of memory, but the process's limit has" in message


def test_what_grows_in_a_loop(capped):
    messages = capped("""
        resource.setrlimit(resource.RLIMIT_DATA, (7 * 10**8, 7 * 10**8))
        row = np.zeros(10**5, "f4")
        numbers, texts = (ops.EmptyTensorList(-1, -1, element_dtype=dtype).handle for dtype in ("float32", "string"))
        text = lambda i: ops.AsString(i, width=10**6)
        for first, step in [
            (row, lambda i, x: ops.ConcatV2([x, x], 0)),
            (numbers, lambda i, rows: ops.TensorListPushBack(rows, row)),
            (texts, lambda i, rows: ops.TensorListPushBack(rows, text(i))),
            ("a", lambda i, x: ops.StringJoin([x, x])),
            ("a", lambda i, x: ops.Add(x, x)),
        ]:
            body = lambda i, x: (i + 1, step(i, x).as_tensor())
            _, grown = graphops.while_loop(lambda i, _: i >= 0, body, (0, first))
            try:
                session.run(grown)
            except graphops.ResourceExhaustedError as error:
                print(" ".join(str(error).split()))
    """)
    assert len(messages) == 5
    assert all("the process's limit" in message for message in messages), messages
