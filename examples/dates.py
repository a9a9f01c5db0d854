"""Teach an encoder-decoder with attention to rewrite dates, and export it with its greedy decoder.

python examples/dates.py [--steps N] [--export FOLDER]
"""

import argparse
import calendar
import datetime
import string
import tempfile
import time

import numpy as np
from rich.progress import track

import graphops
from graphops import functional, nn

PAD, START = 0, 1
ALPHABET = f"\0\1 ,./-{string.digits}{string.ascii_letters}"
ANSWER_LENGTH = len("1998-03-03")
FORMATS = [
    "{ordinal} of {month} {date.year}",
    "{month} {ordinal}, {date.year}",
    "{date.day} {month:.3} {date.year}",
    "{month:.3} {date.day} {date.year}",
    "{weekday:.3}, {date.day} {month} {date.year}",
    "{date.day}.{date.month}.{date.year}",
    "{date:%m/%d/%Y}",
]
BATCH, CELLS = 32, 64


def written(date, form):
    suffix = "th" if date.day in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(date.day % 10, "th")
    names = {"month": calendar.month_name[date.month], "weekday": calendar.day_name[date.weekday()]}
    return form.format(date=date, ordinal=f"{date.day}{suffix}", **names)


def encode(text):
    return [ALPHABET.index(character) for character in text]


def decode(ids):
    return "".join(ALPHABET[number] for number in ids)


def batch_of(dates, rng):
    sources = [encode(written(date, FORMATS[rng.integers(len(FORMATS))])) for date in dates]
    answers = [encode(date.isoformat()) for date in dates]
    return nn.PaddedSeq2SeqBatch.from_rows(sources, [[START, *answer[:-1]] for answer in answers], answers)


class Rewriter:
    def __init__(self):
        self.source_embedding, self.answer_embedding = (nn.Embedding(len(ALPHABET), 32) for _ in range(2))
        self.encoder = nn.LSTM(32, CELLS // 2, bidirectional=True)
        self.decoder = nn.LSTM(32, CELLS)
        self.attention = nn.MultiHeadAttention(CELLS, heads=4)
        self.norm, self.dropout = nn.LayerNorm(CELLS), nn.Dropout(0.05)
        self.head = nn.Linear(CELLS, len(ALPHABET))

    def read(self, ids, is_real):
        """Return what the decoder attends to, and its first state: the final ones of both directions, joined."""
        memory, state = self.encoder(self.source_embedding(ids), is_real=is_real)
        return memory, state.map_state(lambda part: functional.concat([part[:1], part[1:]], -1))

    def write(self, ids, state, memory, is_real, training=False):
        """Return the logits of the character after each of `ids`, and the next state."""
        outputs, state = self.decoder(self.answer_embedding(ids), state)
        mixed = self.norm(outputs + self.attention(outputs, memory, is_real=is_real))
        return self.head(self.dropout(mixed, training=training)), state

    def loss(self, batch):
        is_real = batch.encoder.attention_mask
        memory, state = self.read(batch.encoder.input_ids, is_real)
        logits, _ = self.write(batch.decoder.input_ids, state, memory, is_real, training=True)
        return nn.cross_entropy(logits, batch.decoder)

    def greedy(self, ids):
        is_real = functional.not_equal(ids, PAD)
        memory, state = self.read(ids, is_real)

        def extend(count, answer, state):
            logits, state = self.write(answer[:, -1:], state, memory, is_real)
            return count + 1, functional.concat([answer, functional.argmax(logits, -1)], 1), state

        start = functional.full([functional.size(ids, 0), 1], START, np.int64)
        _, answer, _ = graphops.while_loop(lambda count, *_: count < ANSWER_LENGTH, extend, (0, start, state))
        return answer[:, 1:]


def main(steps, folder):
    rng, first = np.random.default_rng(0), datetime.date(1900, 1, 1)
    dates = [first + datetime.timedelta(days) for days in rng.permutation(200 * 365).tolist()]
    unseen, seen = batch_of(dates[:2000], rng), dates[2000:]

    with graphops.Graph() as graph:
        model, batch = Rewriter(), nn.PaddedSeq2SeqBatch.placeholders()
        rate, ids = graphops.placeholder(np.float32, []), graphops.placeholder(np.int64, [None, None], name="ids")
        train, answer = nn.Adam(rate).minimize(model.loss(batch), max_norm=1), model.greedy(ids)

    session, start = graphops.Session(graph), time.perf_counter()
    step = session.make_callable(train, [batch, rate])
    for number in track(range(steps), "Training"):
        chosen = [seen[index] for index in rng.integers(len(seen), size=BATCH)]
        step(batch_of(chosen, rng), 0.01 * min((number + 1) / 20, 1 - number / steps))
    print(f"{steps} steps took {time.perf_counter() - start:.0f} s")

    graphops.save(session, folder, {"serving_default": ({"ids": ids}, {"answer": answer})})
    rewrite = graphops.load(folder).signatures["serving_default"]
    is_right = rewrite(ids=unseen.encoder.input_ids)["answer"] == unseen.decoder.labels
    print(f"Exact on {is_right.all(1).mean():.2%} of {len(is_right)} unseen dates")
    print("3rd of March 1998 is", decode(rewrite(ids=[encode("3rd of March 1998")])["answer"][0]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
        parser.add_argument("--steps", type=int, default=1000)
        parser.add_argument("--export", default=f"{scratch}/dates", help="where to keep the SavedModel")
        arguments = parser.parse_args()
        main(arguments.steps, arguments.export)
