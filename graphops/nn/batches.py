"""Batches of token rows. `from_rows` makes one of arrays, and `placeholders` one of Tensors that it is fed to."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphops.nn.labels import IGNORE_INDEX, Alignment
from graphops.nn.padding import Padding, Rows, as_rows, laid_out, real_positions, refuse_rows
from graphops.nn.records import FrozenRecord, Value
from graphops.nn.settings import check_integer
from ops_registry import InvalidArgumentError, Tensor, placeholder
from ops_registry.core import Array, shapes

_ON_THE_RIGHT = Padding()


@dataclass(frozen=True, eq=False, repr=False)
class _Tokens(FrozenRecord):
    input_ids: Value
    attention_mask: Value
    position_ids: Value
    lengths: Value

    def __post_init__(self) -> None:
        super().__post_init__()
        tables = self.input_ids, self.attention_mask, self.position_ids
        shapes.merge(
            "the shapes of input_ids, attention_mask and position_ids", (None, None), *(t.shape for t in tables)
        )
        shapes.merge("the rows of input_ids and the shape of lengths", self._batch_shape, self.lengths.shape)

    @property
    def _batch_shape(self) -> shapes.Shape:
        return self.input_ids.shape and self.input_ids.shape[:1]


@dataclass(frozen=True, eq=False, repr=False)
class PaddedTokenBatch(_Tokens):
    """A batch of rows of token ids, padded to the longest.

    `input_ids`, `attention_mask` and `position_ids` are `[batch, time]`, and `lengths` is `[batch]`.
    `attention_mask` is True on real tokens, and layers take it as `is_real`. `position_ids` counts each row's real
    tokens from 0, and is 0 on padding.

    >>> batch = PaddedTokenBatch.from_rows([[5, 6, 7], [8, 9]], Padding(side="left"))
    >>> batch.input_ids.tolist(), batch.position_ids.tolist()
    ([[5, 6, 7], [0, 8, 9]], [[0, 1, 2], [0, 0, 1]])
    """

    @classmethod
    def from_rows(cls, rows: Rows, padding: Padding = _ON_THE_RIGHT) -> PaddedTokenBatch:
        """Collate rows, which may be empty, into a batch of arrays.

        Args:
            rows: The token ids of each row. One that is longer than `padding.max_length` is refused, never cut.
            padding: The pad token, its side and the greatest length.
        """
        return cls(*_padded(rows, padding, "the tokens"))

    @classmethod
    def placeholders(cls, name: str = "batch") -> PaddedTokenBatch:
        """Add a batch of placeholders, under the prefix `name`, to be fed with a batch of arrays."""
        return cls(*_placeholders(name))


@dataclass(frozen=True, eq=False, repr=False)
class PaddedCausalBatch(_Tokens):
    """A padded batch with labels, for training a causal language model or a decoder.

    `input_ids`, `attention_mask`, `position_ids` and `lengths` are as in a PaddedTokenBatch. `labels` has a label
    for each token, and `ignore_index` on padding. Labels are never shifted here: if `target_alignment` is
    NextToken, each row's first one is ignored, and the loss shifts. `supervised_tokens` counts the labels that are
    not ignored.
    """

    labels: Value
    supervised_tokens: Value
    ignore_index: int = IGNORE_INDEX
    target_alignment: Alignment = Alignment.NextToken

    settings = ("ignore_index", "target_alignment")

    def __post_init__(self) -> None:
        super().__post_init__()
        shapes.merge("the shapes of input_ids and labels", self.input_ids.shape, self.labels.shape)
        if not isinstance(self.target_alignment, Alignment):
            raise InvalidArgumentError(f"the alignment must be an Alignment, not {self.target_alignment!r}")

    @classmethod
    def from_rows(
        cls,
        rows: Rows,
        labels: Rows | None = None,
        padding: Padding = _ON_THE_RIGHT,
        *,
        ignore_index: int = IGNORE_INDEX,
        alignment: Alignment = Alignment.NextToken,
    ) -> PaddedCausalBatch:
        """Collate rows and their labels into a batch of arrays.

        Args:
            rows: The token ids of each row. One that is longer than `padding.max_length` is refused, never cut.
            labels: A label for each token. Without them, the tokens are their own, as in a language model.
            padding: The pad token, its side and the greatest length.
            ignore_index: The label of the positions that add no loss.
            alignment: Which label the logits at a position predict.
        """
        if labels is None and alignment is Alignment.SamePosition:
            raise InvalidArgumentError("SamePosition needs labels: each token would only have to be copied")
        return _labelled(_padded(rows, padding, "the tokens"), labels, ignore_index, alignment, "the tokens")

    @classmethod
    def placeholders(
        cls, name: str = "batch", *, ignore_index: int = IGNORE_INDEX, alignment: Alignment = Alignment.NextToken
    ) -> PaddedCausalBatch:
        """Add a batch of placeholders. Feeding it a batch with another `ignore_index` or `alignment` is an error.

        Args:
            name: The prefix of the placeholders' names.
            ignore_index: The label of the positions that add no loss.
            alignment: Which label the logits at a position predict.
        """
        labels = placeholder(np.int64, [None, None], name=f"{name}/labels")
        supervised_tokens = placeholder(np.int64, [], name=f"{name}/supervised_tokens")
        return cls(*_placeholders(name), labels, supervised_tokens, ignore_index, alignment)


@dataclass(frozen=True, eq=False, repr=False)
class PaddedSeq2SeqBatch(FrozenRecord):
    """A padded batch for a sequence-to-sequence (encoder-decoder) model.

    Args:
        encoder: The source rows, which have no labels.
        decoder: The decoder's inputs, with labels that are aligned SamePosition.
    """

    encoder: PaddedTokenBatch
    decoder: PaddedCausalBatch

    def __post_init__(self) -> None:
        if not isinstance(self.encoder, PaddedTokenBatch):
            raise InvalidArgumentError(f"encoder must be a PaddedTokenBatch, without labels, not {self.encoder!r}")
        if not isinstance(self.decoder, PaddedCausalBatch) or self.decoder.target_alignment is Alignment.NextToken:
            raise InvalidArgumentError(
                f"decoder must be a PaddedCausalBatch aligned SamePosition, not {self.decoder!r}"
            )
        shapes.merge("the rows of the encoder and the decoder", self.encoder._batch_shape, self.decoder._batch_shape)

    @classmethod
    def from_rows(
        cls,
        sources: Rows,
        decoder_inputs: Rows,
        labels: Rows,
        *,
        encoder_padding: Padding = _ON_THE_RIGHT,
        decoder_padding: Padding = _ON_THE_RIGHT,
        ignore_index: int = IGNORE_INDEX,
    ) -> PaddedSeq2SeqBatch:
        """Collate rows into a batch of arrays. No token is added.

        Args:
            sources: The encoder's rows.
            decoder_inputs: The decoder's rows, which should begin with your start token.
            labels: A label for each of the decoder's inputs. They should end with your stop token.
            encoder_padding: How the sources are padded.
            decoder_padding: How the decoder's rows are padded.
            ignore_index: The label of the positions that add no loss.
        """
        encoder = PaddedTokenBatch(*_padded(sources, encoder_padding, "the sources"))
        tokens = _padded(decoder_inputs, decoder_padding, "the decoder's inputs")
        return cls(encoder, _labelled(tokens, labels, ignore_index, Alignment.SamePosition, "the decoder's inputs"))

    @classmethod
    def placeholders(cls, name: str = "batch", *, ignore_index: int = IGNORE_INDEX) -> PaddedSeq2SeqBatch:
        """Add a batch of placeholders, to be fed with a batch of arrays.

        Args:
            name: The prefix of the placeholders' names.
            ignore_index: The label of the positions that add no loss.
        """
        decoder = PaddedCausalBatch.placeholders(
            f"{name}/decoder", ignore_index=ignore_index, alignment=Alignment.SamePosition
        )
        return cls(PaddedTokenBatch.placeholders(f"{name}/encoder"), decoder)


def _placeholders(name: str) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return (
        placeholder(np.int64, [None, None], name=f"{name}/input_ids"),
        placeholder(np.bool_, [None, None], name=f"{name}/attention_mask"),
        placeholder(np.int64, [None, None], name=f"{name}/position_ids"),
        placeholder(np.int64, [None], name=f"{name}/lengths"),
    )


def _padded(rows: Rows, padding: Padding, what: str) -> tuple[Array, Array, Array, Array]:
    """Return the fields of a PaddedTokenBatch."""
    if not isinstance(padding, Padding):
        raise InvalidArgumentError(f"padding must be a Padding, such as Padding(token=0), not {padding!r}")
    if not (vectors := as_rows(rows, what)):
        raise InvalidArgumentError(f"the batch is empty: there is no row 0 of {what}")
    lengths = np.array([len(vector) for vector in vectors], np.int64)
    if padding.max_length is not None:
        refuse_rows(lengths > padding.max_length, what, f"is longer than max_length, {padding.max_length}")
    is_real = real_positions(lengths, lengths.max(), padding.side)
    input_ids = laid_out(vectors, is_real, padding.token)
    refuse_rows(input_ids < 0, what, "holds a negative id")
    return input_ids, is_real, (is_real.cumsum(1, np.int64) - 1) * is_real, lengths


def _labelled(
    tokens: tuple[Array, Array, Array, Array], labels: Rows | None, ignore_index: int, alignment: Alignment, what: str
) -> PaddedCausalBatch:
    input_ids, is_real, position_ids, lengths = tokens
    check_integer("ignore_index", ignore_index, -(2**63))
    refuse_rows(lengths == 0, what, "is empty")
    if labels is None:
        table = np.where(is_real, input_ids, ignore_index)
    else:
        vectors = as_rows(labels, "the labels")
        if len(vectors) != len(lengths):
            raise InvalidArgumentError(
                f"row {min(len(vectors), len(lengths))} has no partner: "
                f"there are {len(lengths)} rows of {what} and {len(vectors)} of the labels"
            )
        refuse_rows(
            lengths != [len(vector) for vector in vectors], "the labels", f"differs in length from that of {what}"
        )
        table = laid_out(vectors, is_real, ignore_index)
    refuse_rows(
        (table < 0) & (table != ignore_index), "the labels", f"holds a negative label other than {ignore_index}"
    )
    if alignment is Alignment.NextToken:
        table[position_ids == 0] = ignore_index
    return PaddedCausalBatch(*tokens, table, np.array((table != ignore_index).sum(), np.int64), ignore_index, alignment)
