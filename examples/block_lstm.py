"""Build a BlockLSTMV2 classifier, save it, load it again, and run it."""

import tempfile
import time
from pathlib import Path

import numpy as np

import graphops
from graphops import ops

STEPS, BATCH, INPUTS, CELLS, CLASSES = 100, 2, 64, 128, 4
rng = np.random.default_rng(0)


def weights(rows, columns):
    return rng.normal(0, rows**-0.5, (rows, columns)).astype(np.float32)


with graphops.Graph() as graph:
    x = graphops.placeholder(np.float32, [None, None, INPUTS], name="x")  # time, batch, features
    shape = ops.Shape(x, out_type=np.int64).output
    state, no_peephole = ops.Fill([shape[1], CELLS], 0.0), np.zeros(CELLS)
    lstm = ops.BlockLSTMV2(
        seq_len_max=shape[0],
        x=x,
        cs_prev=state,
        h_prev=state,
        w=graphops.variable(weights(INPUTS + CELLS, 4 * CELLS), name="w"),
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
        b=graphops.variable(np.zeros(4 * CELLS, np.float32), name="b"),
        cell_clip=3.0,
        name="lstm",
    )
    ops.Softmax(lstm.h[-1] @ weights(CELLS, CLASSES), name="probabilities")

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "classifier.pb")
    graphops.write_graph(graph, path)
    print(f"Saved {graph} in {path.stat().st_size:,} bytes")
    predict = graphops.load(path).signatures["serving_default"]
print(f"Loaded {predict}")

sequences = rng.standard_normal((STEPS, BATCH, INPUTS), np.float32)
for call in ("The first call, which loads the kernels or compiles them,", "The second call"):
    start = time.perf_counter()
    result = predict(x=sequences)
    print(f"{call} took {(time.perf_counter() - start) * 1e3:,.2f} ms")
print(result["probabilities"])
