"""An op of your own: a NumPy reference, a Numba kernel, a gradient, its test, and training through it."""

from dataclasses import KW_ONLY

import numba
import numpy as np

import graphops
from graphops.extend import Input, Operation, TypeVariable, dtypes, kernel_for, output, port
from graphops.testing import Sample, check_op, samples_for


class MovingAverage(Operation):
    """`y[t] = decay * y[t - 1] + (1 - decay) * x[t]`, starting from zero."""

    x: Input = port(TypeVariable("T", dtypes.FLOATS), rank=1)
    _: KW_ONLY
    decay: float = 0.9
    y = output("T")

    def infer(self, x):
        return x.shape

    def reference(self, x):
        weights = (1 - self.decay) * self.decay ** np.arange(len(x))
        return [weights[: t + 1] @ x[t::-1] for t in range(len(x))]

    def gradient(self, grad):
        return {"x": MovingAverage(grad[::-1], decay=self.decay).y[::-1]}


@kernel_for(MovingAverage)
@numba.njit
def moving_average(x, y, decay):
    level = 0.0
    for t in range(len(x)):
        y[t] = level = decay * level + (1 - decay) * x[t]


@samples_for(MovingAverage)
def samples(op, draw):
    yield Sample(x=draw.array(draw.size(10, 40)))
    yield Sample(x=draw.array(7, dtype="float64"), decay=0.5)
    yield Sample(x=draw.array(2, 3)).raises()


if __name__ == "__main__":
    print(check_op(MovingAverage))

    # Recover a signal from its moving average, by gradient descent.
    signal = np.float32([1, -2, 3, 0, 2])
    with graphops.Graph() as graph:
        guess = graphops.variable(np.zeros_like(signal))
        error = MovingAverage(guess, decay=0.5) - MovingAverage(signal, decay=0.5)
        [slope] = graphops.gradients(error * error, [guess])
        step = guess.assign_sub(0.5 * slope)
    session = graphops.Session(graph)
    for _ in range(200):
        session.run(step)
    print("Recovered", session.run(guess).round(3) + 0)
