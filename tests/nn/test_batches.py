import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphops
from graphops import InvalidArgumentError, nn
from graphops.nn import Alignment, PaddedCausalBatch, PaddedSeq2SeqBatch, PaddedTokenBatch, Padding

ROWS = st.lists(st.lists(st.integers(0, 3), max_size=5), min_size=1, max_size=4)


@given(ROWS, st.sampled_from([{}, {"max_length": 2}, {"max_length": 9}, {"length": 3}, {"length": 0}]))
def test_the_padding_mask_hides_only_padding(rows, limit):
    padded, longest = nn.generate_padding_mask(1, rows, **limit), max(map(len, rows))
    width = limit.get("length", min(longest, limit.get("max_length", longest)))
    assert padded.tensor.shape == (len(rows), width)
    assert [ids[~mask].tolist() for ids, mask in zip(padded.tensor, padded.mask, strict=True)] == [
        r[:width] for r in rows
    ]
    assert (padded.tensor[padded.mask] == 1).all()


def test_no_rows_make_an_empty_mask():
    assert nn.generate_padding_mask(0, []).mask.shape == (0, 1)


def test_the_causal_mask_is_the_same_for_symbolic_sizes(session):
    queries = graphops.placeholder(np.int32, [])
    assert nn.generate_causal_mask(2).tolist() == [[False, True], [False, False]]
    np.testing.assert_array_equal(
        session.run(nn.generate_causal_mask(queries, 5), {queries: 3}), nn.generate_causal_mask(3, 5)
    )


@given(ROWS, st.sampled_from(["left", "right"]))
def test_a_token_batch_holds_each_row_at_its_side(rows, side):
    batch = PaddedTokenBatch.from_rows(rows, Padding(2, side))
    for number, row in enumerate(rows):
        spare = max(map(len, rows)) - len(row)
        for field, real, filler in [
            (batch.input_ids, row, 2),
            (batch.attention_mask, [True] * len(row), False),
            (batch.position_ids, list(range(len(row))), 0),
        ]:
            assert field[number].tolist() == ([filler] * spare + real if side == "left" else real + [filler] * spare)
    assert batch.lengths.tolist() == list(map(len, rows))


def test_next_token_ignores_each_rows_first_label_and_shifts_nothing():
    batch = PaddedCausalBatch.from_rows([[1, 2, 3], [4, 5]], padding=Padding(side="left"), ignore_index=-1)
    assert (batch.labels.tolist(), batch.supervised_tokens) == ([[-1, 2, 3], [-1, -1, 5]], 3)


def test_each_side_of_a_seq2seq_batch_has_its_own_padding(session):
    batch = PaddedSeq2SeqBatch.from_rows(
        [[], [1, 2]], [[3, 4], [5]], [[-100, 6], [7]], encoder_padding=Padding(8, "left"), decoder_padding=Padding(9)
    )
    assert batch.encoder.input_ids.tolist() == [[8, 8], [1, 2]]
    assert batch.decoder.input_ids.tolist() == [[3, 4], [5, 9]]
    assert (batch.decoder.labels.tolist(), batch.decoder.supervised_tokens) == ([[-100, 6], [7, -100]], 2)
    assert "encoder=PaddedTokenBatch(input_ids=int64[2, 2], attention_mask=bool[2, 2]" in repr(batch)
    fed = PaddedSeq2SeqBatch.placeholders()
    assert session.run(fed, {fed: batch}) == copy.copy(batch) == pickle.loads(pickle.dumps(batch)) == batch


def test_a_batch_is_not_fed_to_placeholders_of_another_alignment(session):
    fed = PaddedCausalBatch.placeholders(alignment=Alignment.SamePosition)
    with pytest.raises(InvalidArgumentError, match=r"SamePosition.*NextToken"):
        session.run(fed.labels, {fed: PaddedCausalBatch.from_rows([[1]])})


TOKENS, CAUSAL = PaddedTokenBatch.from_rows([[1]]), PaddedCausalBatch.from_rows([[1]])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: PaddedTokenBatch.from_rows([]), "empty"),
        (lambda: PaddedTokenBatch.from_rows([[1], [1, 2]], Padding(max_length=1)), "row 1 .* longer"),
        (lambda: PaddedTokenBatch.from_rows([[1], [1], [-3]]), "row 2 .* negative id"),
        (lambda: PaddedTokenBatch.from_rows([[1], [1.5]]), "row 1 .* 1.5"),
        (lambda: PaddedTokenBatch.from_rows([1, 2]), "row 0 .* list"),
        (lambda: PaddedCausalBatch.from_rows([[1], []]), "row 1 .* empty"),
        (lambda: PaddedCausalBatch.from_rows([[1], [2]], [[1], [2, 3]]), "row 1 of the labels differs"),
        (lambda: PaddedCausalBatch.from_rows([[1], [2]], [[1]]), "row 1 has no partner"),
        (lambda: PaddedCausalBatch.from_rows([[1], [2]], [[-100], [-1]]), "row 1 .* negative label"),
        (
            lambda: PaddedSeq2SeqBatch.from_rows([[1, 2]], [[1]], [[1]], encoder_padding=Padding(max_length=1)),
            "sources",
        ),
        (lambda: PaddedSeq2SeqBatch.from_rows([[1], [2]], [[1]], [[1]]), "encoder and the decoder"),
        (lambda: PaddedSeq2SeqBatch(TOKENS, CAUSAL), "SamePosition"),
        (lambda: PaddedSeq2SeqBatch(CAUSAL, CAUSAL), "without labels"),
        (lambda: Padding(max_length=0), "max_length"),
        (lambda: Padding(side="both"), "side"),
        (lambda: nn.generate_padding_mask(0, [[1]], max_length=1, length=1), "not both"),
    ],
)
def test_a_bad_batch_is_refused_with_its_row(attempt, message):
    with pytest.raises(InvalidArgumentError, match=message):
        attempt()
