"""Timing functions in turns, so that a change in the machine's speed falls on all of them."""

import argparse
import statistics
import time

LSTM_SHAPES = ["100,1,64,128", "100,1,256,512", "100,16,128,256", "50,64,256,512", "200,32,32,64"]  # T,B,I,H
ROUNDS, SECONDS_PER_TURN = 9, 0.1
REST = 0.05  # seconds, for the threads of the last turn's runtime to stop spinning


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def command_line(description, threads=True, rounds=ROUNDS):
    """Return a parser with the options that the benchmarks share."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=positive, default=rounds)
    if threads:
        parser.add_argument("--threads", type=positive, default=1)
    return parser


def median_seconds(function, x):
    time.sleep(REST)
    function(x)
    times, deadline = [], time.perf_counter() + SECONDS_PER_TURN
    while (start := time.perf_counter()) < deadline or len(times) < 3:
        function(x)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def take_turns(functions, x, rounds):
    """Return the seconds of each function, by name, for each round."""
    return [{name: median_seconds(function, x) for name, function in functions.items()} for _ in range(rounds)]


def print_row(*cells, is_header=False):
    """Print a row of a Markdown table."""
    print(f"| {' | '.join(cells)} |" + f"\n|{'---|' * len(cells)}" * is_header, flush=True)
