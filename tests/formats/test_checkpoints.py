"""Checkpoints, on the files that tests/data/make_checkpoints.py had TensorFlow write."""

import os
import runpy
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphops import DataLossError, FailedPreconditionError, InvalidArgumentError, NotFoundError, UnimplementedError
from graphops.formats.checkpoints import find_checkpoint, read_checkpoint, write_checkpoint
from graphops.formats.checkpoints.bundle import Entry, Header
from graphops.formats.checkpoints.encoding import checksum, uint32, varints
from graphops.formats.checkpoints.slices import slice_key
from graphops.formats.checkpoints.source import RandomAccessFile
from graphops.formats.checkpoints.table import SortedTable, write_table
from graphops.formats.messages import message_class

_made = runpy.run_path(str(Path(__file__).parents[1] / "data" / "make_checkpoints.py"))
DATA, TENSORS, V1_TENSORS, SLICED = (_made[name] for name in ("FOLDER", "TENSORS", "V1_TENSORS", "SLICED"))
CONTENTS = {
    "plain": TENSORS,
    "plain_snappy": TENSORS,
    "sliced": SLICED,
    "v1": V1_TENSORS,
    "v1_snappy": V1_TENSORS,
    "v1_sliced": SLICED,
}
SHARD = "model.data-00000-of-00001"
Record = message_class("SavedTensorSlices")


@pytest.fixture
def data(tmp_path):
    """A copy of the files, to damage."""
    return shutil.copytree(DATA, tmp_path / "data")


def read_all(path):
    with read_checkpoint(path) as checkpoint:
        return dict(checkpoint)


def assert_same(actual, expected):
    assert set(actual) == set(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array, name, strict=True)


@contextmanager
def editing(table):
    """Yield the records of a table, and write them back with valid checksums."""
    records = {key: bytes(value) for key, value in SortedTable(RandomAccessFile(table)).items()}
    yield records
    with table.open("wb") as file:
        write_table(file, records, entries_per_block=2)


@contextmanager
def editing_message(table, key, kind):
    with editing(table) as records:
        message = kind.FromString(records[key])
        yield message
        records[key] = message.SerializeToString()


# Reading


@pytest.mark.parametrize("folder", CONTENTS)
def test_reads_what_tensorflow_wrote(folder):
    with read_checkpoint(DATA / folder) as checkpoint:
        assert_same(checkpoint, CONTENTS[folder])
        for name, array in CONTENTS[folder].items():
            assert (checkpoint.specs[name].dtype, checkpoint.specs[name].shape) == (array.dtype, array.shape)
            first, second = checkpoint[name], checkpoint[name]
            assert (first.flags.writeable, first.flags.c_contiguous, first.flags.aligned) == (True, True, True)
            assert not np.shares_memory(first, second)


def test_reads_a_variable_that_tensorflow_2_cut_to_fit_its_shards():
    tensors = read_all(DATA / "objects")
    np.testing.assert_array_equal(tensors["grid/.ATTRIBUTES/VARIABLE_VALUE"], SLICED["grid"], strict=True)
    objects = message_class("TrackableObjectGraph").FromString(tensors["_CHECKPOINTABLE_OBJECT_GRAPH"].item())
    assert objects.nodes[0].children[0].local_name == "grid"


@pytest.mark.parametrize("table", ["sliced/model.index", "v1/model.ckpt"])
def test_reads_a_table_of_many_blocks(data, table):
    with editing(data / table):
        pass
    assert_same(read_all(data / table), CONTENTS[Path(table).parent.name])


def test_a_dtype_that_we_lack_fails_only_when_it_is_read():
    with read_checkpoint(DATA / "variant") as checkpoint:
        assert ("list" in checkpoint, str(checkpoint.specs["list"]), checkpoint["number"]) == (True, "variant[]", 7)
        with pytest.raises(UnimplementedError, match=r"'list' .* is variant"):
            checkpoint["list"]


def test_a_missing_name_gets_a_hint():
    with read_checkpoint(DATA / "sliced") as checkpoint:
        assert checkpoint.get("gird") is None
        with pytest.raises(NotFoundError, match="did you mean 'grid'"):
            checkpoint["gird"]


_bounds = st.none() | st.integers(-7, 7)


@pytest.mark.parametrize("folder", ["sliced", "v1_sliced"])
@given(key=st.lists(st.builds(slice, _bounds, _bounds), max_size=2).map(tuple))
def test_read_slice_is_indexing(folder, key):
    with read_checkpoint(DATA / folder) as checkpoint:
        np.testing.assert_array_equal(checkpoint.read_slice("grid", key), SLICED["grid"][key], strict=True)


@pytest.mark.parametrize("key", [np.s_[::2,], np.s_[:, :, :]])
def test_read_slice_refuses_steps_and_extra_axes(key):
    with read_checkpoint(DATA / "sliced") as checkpoint, pytest.raises(InvalidArgumentError, match="one slice"):
        checkpoint.read_slice("grid", key)


def test_read_slice_leaves_other_slices_unread(data):
    shard = data / "sliced/model.data-00001-of-00002"
    shard.write_bytes(bytes(shard.stat().st_size))
    with read_checkpoint(shard) as checkpoint:
        np.testing.assert_array_equal(checkpoint.read_slice("grid", np.s_[:, :2]), SLICED["grid"][:, :2])
        with pytest.raises(DataLossError, match=r"00001-of-00002 is damaged at tensor 'grid'.*checksum"):
            checkpoint.read_slice("grid", np.s_[:, :3])


@pytest.mark.parametrize("folder", ["sliced", "v1_sliced"])
def test_files_are_held_until_it_is_closed(data, folder):
    with read_checkpoint(data / folder) as checkpoint:
        assert sorted(checkpoint.files) == sorted((data / folder).iterdir())
        for file in checkpoint.files:
            file.unlink()
            file.write_bytes(b"something else")
        assert_same(checkpoint, SLICED)
    with pytest.raises(FailedPreconditionError, match="closed"):
        checkpoint["grid"]


def test_threads_can_share_it():
    with read_checkpoint(DATA / "plain") as checkpoint, ThreadPoolExecutor(4) as pool:
        for tensors in pool.map(dict, [checkpoint] * 16):
            assert_same(tensors, TENSORS)


def test_a_tensor_is_neither_copied_when_written_nor_when_read(tmp_path):
    weights = np.ones(2**22, "float32")
    write_checkpoint(tmp_path / "warm", {"weights": weights[:1]})
    tracemalloc.start()
    try:
        write_checkpoint(tmp_path / "model", {"weights": weights})
        assert tracemalloc.get_traced_memory()[1] < 0.1 * weights.nbytes
        read_all(tmp_path / "model")
        assert weights.nbytes < tracemalloc.get_traced_memory()[1] < 1.1 * weights.nbytes
    finally:
        tracemalloc.stop()


def test_libraries_are_imported_only_when_needed(python):
    program = f"""
        import sys
        from graphops.formats.checkpoints import read_checkpoint
        libraries = {{"cramjam", "google_crc32c", "ml_dtypes"}}
        print(libraries & set(sys.modules))
        dict(read_checkpoint({str(DATA / "sliced")!r}))
        print(libraries & set(sys.modules))
    """
    assert python(program).split() == ["set()", "{'google_crc32c'}"]


# Locating


@pytest.mark.parametrize(
    "path",
    [
        "sliced/model",
        "sliced/model.index",
        "sliced/model.data-00001-of-00002",
        "v1_sliced/model",
        "v1_sliced/model-00001-of-00002",
        "v1_sliced/model-?????-of-00002",
    ],
)
def test_any_of_its_names_opens_a_checkpoint(path):
    assert_same(read_all(str(DATA / path)), SLICED)


def test_a_saved_model_folder_opens_its_variables(tmp_path):
    (tmp_path / "variables").mkdir()
    write_checkpoint(tmp_path / "variables" / "variables", SLICED)
    assert_same(read_all(tmp_path), SLICED)


@pytest.fixture
def run(tmp_path):
    """A folder with three checkpoints, beside another checkpoint that nothing in it may reach."""
    folder = shutil.copytree(DATA / "v1_sliced", tmp_path / "run")
    for prefix in (folder / "step-1", folder / "step-2", tmp_path / "step-1", tmp_path / "secret"):
        write_checkpoint(prefix, {"where": str(prefix.relative_to(tmp_path))})
    return folder


def name_latest(folder, path):
    (folder / "checkpoint").write_text(str(message_class("CheckpointState")(model_checkpoint_path=path)))


@pytest.mark.parametrize("latest", ["step-1", "/home/author/step-1", "../step-1", r"C:\runs\step-1"])
def test_only_the_base_name_in_a_state_file_counts(run, latest):
    name_latest(run, latest)
    assert read_all(run)["where"] == read_all(run / "checkpoint")["where"] == b"run/step-1"


def test_a_state_file_can_name_v1_shards(run):
    name_latest(run, "/tmp/model-?????-of-00002")
    assert_same(read_all(run), SLICED)


@pytest.mark.parametrize("latest", ["../secret", "", "..", "/", "checkpoint", "x" * 300, "a\0b"])
def test_a_state_file_that_names_no_checkpoint_here_is_refused(run, latest):
    name_latest(run, latest)
    with pytest.raises((NotFoundError, DataLossError), match="checkpoint names"):
        read_checkpoint(run)


@pytest.mark.parametrize("text", [b"\xff\xff", b"model_checkpoint_path: {"])
def test_a_damaged_state_file_is_refused(run, text):
    (run / "checkpoint").write_bytes(text)
    with pytest.raises(DataLossError, match="not a list of checkpoints"):
        read_checkpoint(run)


def test_several_checkpoints_are_listed(run):
    with pytest.raises(NotFoundError, match=r"name one of: model-00000-of-00002, step-1, step-2$"):
        read_checkpoint(run)


@pytest.mark.parametrize("path", ["", "model", "model.index", "no/such/model"])
def test_no_checkpoint(tmp_path, path):
    with pytest.raises(NotFoundError, match="there is no"):
        read_checkpoint(tmp_path / path)


def test_a_meta_graph_takes_its_own_stem_before_the_folders(run):
    name_latest(run, "step-2")
    assert find_checkpoint(run / "step-1.meta") == run / "step-1"
    assert find_checkpoint(run / "model.meta") == run / "model-00000-of-00002"
    assert find_checkpoint(run / "graph.meta") == run / "step-2"
    assert find_checkpoint(DATA / "v1/model.ckpt.meta") == DATA / "v1/model.ckpt"
    assert find_checkpoint(DATA / "plain/graph.meta") == DATA / "plain/model"
    assert find_checkpoint(DATA / "graph.meta") is None


# Damage


@pytest.mark.parametrize(
    "file", ["sliced/model.index", "sliced/model.data-00001-of-00002", "v1_sliced/model-00001-of-00002"]
)
class TestAnyFile:
    def test_missing(self, data, file):
        (data / file).unlink()
        with pytest.raises(NotFoundError, match=Path(file).name):
            read_checkpoint((data / file).with_name("model"))

    def test_a_pipe(self, data, file):
        (data / file).unlink()
        os.mkfifo(data / file)
        with pytest.raises(NotFoundError, match=Path(file).name):
            read_checkpoint(data / file)

    def test_a_git_lfs_pointer(self, data, file):
        (data / file).write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 422\n")
        with pytest.raises(DataLossError, match=f"{file} is a Git LFS pointer"):
            read_checkpoint(data / file)

    def test_cut_short_anywhere(self, data, file):
        for size in reversed(range((data / file).stat().st_size)):
            os.truncate(data / file, size)
            with pytest.raises(DataLossError, match=file):
                read_checkpoint(data / file)

    def test_no_changed_byte_changes_a_value(self, data, file):
        original = (data / file).read_bytes()
        for position, byte in enumerate(original):
            (data / file).write_bytes(original[:position] + bytes([byte ^ 0x81]) + original[position + 1 :])
            with suppress(DataLossError):  # A table has padding, and a block that nothing reads.
                assert_same(read_all(data / file), SLICED)


@pytest.mark.parametrize("table", ["sliced/model.index", "v1_sliced/model-00001-of-00002"])
def test_nonsense_with_valid_checksums_gives_only_our_errors(data, rng, table):
    original = (data / table).read_bytes()
    for _ in range(300):
        (data / table).write_bytes(original)
        with editing(data / table) as records:
            key = list(records)[rng.integers(len(records))]
            records[key] = bytearray(records[key])
            records[key][rng.integers(len(records[key]))] = rng.choice([0, 1, 2, 7, 127, 255, rng.integers(256)])
        with suppress(DataLossError, NotFoundError, UnimplementedError):
            read_all(data / table)


def test_a_shard_that_is_cut_short_while_it_is_open(data):
    with read_checkpoint(data / "plain") as checkpoint:
        os.truncate(data / "plain" / SHARD, 0)
        with pytest.raises(DataLossError, match="cut short"):
            checkpoint["float32"]


def shape(*sizes):
    return {"dim": [{"size": size} for size in sizes]}


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("float32", {"offset": -1}, "needs bytes -1 to"),
        ("float32", {"offset": 2**62}, "the file ends at"),
        ("float32", {"size": 2**40}, "cannot hold"),
        ("float32", {"shape": shape(2**38), "size": 6 * 2**40}, "the file ends at"),
        ("float32", {"shape": shape(-1)}, "negative size"),
        ("float32", {"shape": shape(*[1] * 63)}, "rank 65"),
        ("float32", {"shard_id": 1}, "shard 1 of 1"),
        ("float32", {"crc32c": 1}, "checksum"),
        ("empty/number", {"shape": shape(2**62)}, "no array can have"),
        ("string", {"shape": shape(2**40)}, "cannot hold"),
        ("string", {"shape": shape(2)}, "do not hold 8 strings"),
        ("string", {"crc32c": 1}, "checksum"),
    ],
)
def test_a_wrong_entry(data, name, fields, cause):
    with editing_message(data / "plain/model.index", name.encode(), Entry) as entry:
        entry.MergeFrom(Entry(**fields))  # This appends to the shape.
    with pytest.raises(DataLossError, match=f"plain/model.* at tensor '{name}'.*{cause}"):
        read_all(data / "plain")


def test_tensors_cannot_share_bytes(data):
    with editing(data / "plain/model.index") as records:
        records[b"twin"] = records[b"float32"]
    with pytest.raises(DataLossError, match="same bytes"):
        read_checkpoint(data / "plain")


@pytest.mark.parametrize("fields", [{"endianness": "BIG"}, {"version": {"min_consumer": 2}}])
def test_a_format_that_we_do_not_know(data, fields):
    with editing_message(data / "plain/model.index", b"", Header) as header:
        header.MergeFrom(Header(**fields))
    with pytest.raises(UnimplementedError, match=r"model\.index"):
        read_checkpoint(data / "plain")


@pytest.mark.parametrize(
    ("start", "length", "cause"),
    [(129, 70, "overlap or leave gaps"), (131, 70, "outside"), (-2, 70, "outside"), (130, 69, "should be")],
)
def test_a_misplaced_slice(data, start, length, cause):
    with editing(data / "sliced/model.index") as records:
        entry = Entry.FromString(records[b"long"])
        [part] = [part for part in entry.slices if part.extent[0].start == 130]
        record = records.pop(slice_key(b"long", part))
        part.extent[0].start, part.extent[0].length = start, length
        records |= {b"long": entry.SerializeToString(), slice_key(b"long", part): record}
    with pytest.raises(DataLossError, match=f"'long'.*{cause}"):
        read_all(data / "sliced")


def test_slices_that_leave_most_of_a_huge_tensor_out(data):
    with editing_message(data / "sliced/model.index", b"long", Entry) as entry:
        entry.shape.dim[0].size = 2**60
    with read_checkpoint(data / "sliced") as checkpoint:
        np.testing.assert_array_equal(checkpoint.read_slice("long", np.s_[:200,]), SLICED["long"])
        with pytest.raises(DataLossError, match="leave gaps"):
            checkpoint["long"]


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [("float32", 3, "lists 6 values, but its shape needs 9"), ("int8", 1, "needs 3"), ("string", 2**40, "too small")],
)
def test_a_v1_shape_that_disagrees_with_its_values(data, name, size, cause):
    with editing_message(data / "v1/model.ckpt", b"", Record) as record:
        [listed] = [listed for listed in record.meta.tensor if listed.name == name]
        listed.shape.dim[0].size = size
    with pytest.raises(DataLossError, match=f"'{name}'.*{cause}"):
        read_all(data / "v1")


def _keys_that_grow():
    return varints(0, 1000, 0) + bytes(1000) + (varints(1000, 1, 0) + b"x") * 1000 + uint32(0)


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (varints(2**32 - 1) + b"\0\0" + b"\1", "claims to hold"),
        (varints(10) + b"\xff\xff" + b"\1", "does not decompress"),
        (uint32(0) + b"\2", "unknown compression 2"),
        (uint32(9) + b"\0", "malformed"),
        (_keys_that_grow() + b"\0", "keys .* are malformed"),
        ((varints(0, 1, 2) + b"k" + varints(0, 9)) * 2 + uint32(0) + b"\0", "blocks overlap"),
        (varints(0, 1, 8) + b"k" + varints(0, 2**48) + uint32(0) + b"\0", "the file ends at"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_table(tmp_path, index, cause):
    footer = varints(0, 0, 0, len(index) - 1).ljust(40, b"\0") + (DATA / "plain/model.index").read_bytes()[-8:]
    (tmp_path / "model.index").write_bytes(index + uint32(checksum(index)) + footer)
    with pytest.raises(DataLossError, match=f"model.index is damaged: .*{cause}"):
        read_checkpoint(tmp_path)


# Writing


def test_we_write_the_bytes_that_tensorflow_writes(tmp_path):
    """Apart from the order of tensors in the shard, which TensorFlow leaves as it was given."""
    write_checkpoint(tmp_path / "model", TENSORS)
    assert_same(read_all(tmp_path), TENSORS)

    def stored(folder):
        shard, records = (
            (folder / SHARD).read_bytes(),
            dict(SortedTable(RandomAccessFile(folder / "model.index")).items()),
        )
        header, entries = bytes(records.pop(b"")), {key: Entry.FromString(value) for key, value in records.items()}
        return header, {key: (e.dtype, e.shape, e.crc32c, shard[e.offset :][: e.size]) for key, e in entries.items()}

    assert stored(tmp_path) == stored(DATA / "plain")


def test_any_layout_is_written(tmp_path):
    grid = SLICED["grid"]
    write_checkpoint(tmp_path / "model", {"turned": grid.T, "swapped": grid.astype(">f4"), "text": np.array(["é"])})
    assert_same(read_all(tmp_path), {"turned": grid.T, "swapped": grid, "text": np.array(["é".encode()], object)})


def test_a_stored_bool_becomes_0_or_1(tmp_path):
    write_checkpoint(tmp_path / "model", {"flags": np.array([0, 1, 255], "uint8").view(bool)})
    assert read_all(tmp_path)["flags"].view("uint8").tolist() == [0, 1, 1]


@pytest.mark.parametrize("tensors", [{"": 1}, {"\0x": 1}, {"a": 1, "b": np.array([None])}])
def test_a_refused_write_leaves_the_old_checkpoint(tmp_path, tensors):
    write_checkpoint(tmp_path / "model", SLICED)
    with pytest.raises(InvalidArgumentError):
        write_checkpoint(tmp_path / "model", tensors)
    assert_same(read_all(tmp_path), SLICED)


@pytest.mark.oracle
@pytest.mark.parametrize(
    "tensors", [TENSORS, {}, {f"v{n}": np.array(n) for n in range(2500)}], ids=["dtypes", "empty", "blocks"]
)
def test_tensorflow_reads_what_we_write(tf, tmp_path, tensors):
    write_checkpoint(tmp_path / "model", tensors)
    reader = tf.train.load_checkpoint(str(tmp_path / "model"))
    types = reader.get_variable_to_dtype_map()
    assert_same({name: np.array(reader.get_tensor(name), types[name].as_numpy_dtype) for name in types}, tensors)
