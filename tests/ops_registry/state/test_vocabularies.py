"""A vocabulary without words, as a failed copy leaves, would make every word unknown."""

from codecs import BOM_UTF8

import pytest

from graphops import InvalidArgumentError, Session, ops


@pytest.mark.parametrize("text", [b"", b"\r\n\n", BOM_UTF8])
def test_an_empty_vocabulary_is_refused_by_name(graph, tmp_path, text):
    (tmp_path / "words.txt").write_bytes(text)
    table = ops.HashTableV2(key_dtype="string", value_dtype="int64")
    fill = ops.InitializeTableFromTextFileV2(table, "words.txt", key_index=-2, value_index=-1)
    with pytest.raises(InvalidArgumentError, match=r"'words\.txt' is empty"):
        Session(graph, assets=tmp_path).run(fill)
