"""The examples and the manual's code run as written."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())]


def test_the_demo_prints_its_result_and_its_time(python):
    output = python(f"import runpy; runpy.run_path({str(ROOT / 'examples/block_lstm.py')!r})")
    assert " ms" in output
    probabilities = [float(number) for number in re.findall(r"0\.\d+", output[output.index("[[") :])]
    assert sum(probabilities) == pytest.approx(2)


def test_the_custom_op_passes_its_checks_and_trains(python):
    output = python(f"import runpy; runpy.run_path({str(ROOT / 'examples/custom_op.py')!r}, run_name='__main__')")
    assert output.endswith("Recovered [ 1. -2.  3.  0.  2.]")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_assertions_hold(python, page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(BLOCK.findall(page.read_text())))
    python(f"import os, runpy; os.chdir({str(tmp_path)!r}); runpy.run_path('page.py', run_name='__main__')")
