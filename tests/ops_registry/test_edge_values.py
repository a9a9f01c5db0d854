"""Answers of TensorFlow's that an op's reference could get wrong together with its kernel."""

import numpy as np

from graphops.testing import run_op


def test_text_keeps_the_sign_of_nan():
    nans = np.array([-np.nan, np.nan], np.float32)
    assert run_op("AsString", input=nans, width=5, fill="0").output.tolist() == [b" -nan", b"  nan"]
    assert run_op("AsString", input=nans.view(np.complex64)).output.tolist() == [b"(-nan,nan)"]
    assert run_op("StringFormat", inputs=[nans]).output.item() == b"[-nan nan]"


def test_complex_numbers_are_clipped_part_by_part():
    clipped = run_op("ClipByValue", t=[5 - 5j, 0.5 + 3j], clip_value_min=-1 - 2j, clip_value_max=1 + 2j)
    assert clipped.output.tolist() == [1 - 2j, 0.5 + 2j]


def test_range_takes_vectors_of_one_element():
    assert run_op("Range", start=[1], limit=[6], delta=[2]).output.tolist() == [1, 3, 5]
