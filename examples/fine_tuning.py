"""Adapt a SavedModel to a new task, knowing only its signature.

python examples/fine_tuning.py [--steps N]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from rich.progress import track

import graphops
from graphops import nn

TOKENS, LENGTH = 10, 8
rng = np.random.default_rng(0)


def first_task(ids):
    return (ids == 3).any(1)


def second_task(ids):
    return (ids == 3).any(1) & (ids == 7).any(1)


def train(session, ids, logits, task, steps):
    """The loss and the optimizer are added to the graph that is there, whoever built it."""
    with session.graph:
        labels = graphops.placeholder(np.int64, [None])
        update = nn.AdamW(0.02).minimize(nn.cross_entropy(logits, labels), max_norm=1)
    step = session.make_callable(update, [ids, labels])
    for _ in track(range(steps), f"Training on the {task.__name__.replace('_', ' ')}"):
        rows = rng.integers(TOKENS, size=(32, LENGTH))
        step(rows, task(rows))


def publish(folder, steps):
    """Stand in for whoever made the model."""
    with graphops.Graph() as graph:
        ids = graphops.placeholder(np.int64, [None, None], name="ids")
        _, state = nn.LSTM(8, 16)(nn.Embedding(TOKENS, 8)(ids))
        logits = nn.Linear(16, 2)(state.hidden[-1])
    session = graphops.Session(graph)
    train(session, ids, logits, first_task, steps)
    graphops.save(session, folder, {"serving_default": ({"ids": ids}, {"logits": logits})})


def accuracy(folder):
    rows = rng.integers(TOKENS, size=(1000, LENGTH))
    logits = graphops.load(folder).signatures["serving_default"](ids=rows)["logits"]
    return (logits.argmax(1) == second_task(rows)).mean()


def main(steps, published, tuned):
    publish(published, steps)
    model = graphops.load(published)
    signature = model.signatures["serving_default"]
    print("Fine-tuning", ", ".join(nn.trainable_variables(model.graph)))
    train(model.session, signature.inputs["ids"], signature.outputs["logits"], second_task, steps)
    graphops.save(model.session, tuned, model.signatures)
    print(f"Accuracy on the second task: {accuracy(published):.1%} before, {accuracy(tuned):.1%} after")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=500)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().steps, Path(scratch, "published"), Path(scratch, "tuned"))
