"""Run an LSTM on signals that arrive in pieces, carrying its state from each piece to the next."""

import numpy as np

import graphops
from graphops import nn

STREAMS, FRAMES, FEATURES, CELLS, LAYERS = 3, 200, 16, 32, 2

with graphops.Graph() as graph:
    lstm, head = nn.LSTM(FEATURES, CELLS, layers=LAYERS), nn.Linear(CELLS, 1)
    frames = graphops.placeholder(np.float32, [None, None, FEATURES], name="frames")
    lengths = graphops.placeholder(np.int64, [None], name="lengths")
    before = nn.LstmState.placeholders([LAYERS, None, CELLS])
    outputs, after = lstm(frames, before, lengths=lengths)
    scores = head(outputs)[..., 0]
advance = graphops.Session(graph).make_callable((scores, after), [frames, lengths, before])

rng = np.random.default_rng(0)
signals = rng.standard_normal((STREAMS, FRAMES, FEATURES), np.float32)
whole, _ = advance(signals, [FRAMES] * STREAMS, lstm.initial_state(STREAMS))

# Each stream brings from 0 to 8 frames at a time. Its length keeps the rest of its row from touching its state.
state, heard, streamed, calls = lstm.initial_state(STREAMS), np.zeros(STREAMS, int), np.zeros_like(whole), 0
while heard.min() < FRAMES:
    arrived = np.minimum(rng.integers(9, size=STREAMS), FRAMES - heard)
    is_real = np.arange(8) < arrived[:, None]
    streams, offsets = np.nonzero(is_real)
    piece = np.zeros((STREAMS, 8, FEATURES), np.float32)
    piece[is_real] = signals[streams, heard[streams] + offsets]
    result, state = advance(piece, arrived, state)
    streamed[streams, heard[streams] + offsets] = result[is_real]
    heard, calls = heard + arrived, calls + 1

print(f"Carried {state} through {calls} calls")
print(f"The largest difference from one whole run is {abs(streamed - whole).max():.1e}")
