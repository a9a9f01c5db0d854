"""Closures: the branches and loops of gradients, which have no effects and hold only what their results need."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce

from ops_registry import Operation, Tensor, ops
from ops_registry.control.functional import Branching
from ops_registry.control.tracing import FunctionGraph
from ops_registry.core import Operand, Spec
from ops_registry.core.copying import copy_nodes
from ops_registry.core.function import FunctionBody
from ops_registry.core.graph import current_graph
from ops_registry.core.operation import as_tensors
from ops_registry.core.shapes import covering

Step = Callable[..., Sequence[Operand]]


class Closure(FunctionGraph):
    """A function that is traced inside the open graph. Nodes that its results do not need are left out."""

    def __init__(self, specs: Iterable[Spec] = ()) -> None:
        super().__init__(current_graph())
        self.arguments += map(self.argument, specs)
        self.results: list[Tensor] = []

    @classmethod
    def of(cls, step: Step, specs: Iterable[Spec] = ()) -> "Closure":
        with cls(specs) as closure:
            closure.returns(step(*closure.arguments))
        return closure

    def returns(self, results: Iterable[Operand]) -> None:
        with self:
            self.results = aliases(results)

    def capture(self, tensor: Tensor) -> Tensor:
        inner = super().capture(tensor)
        inner.spec = tensor.spec  # A gradient rule may need its value, such as an axis.
        return inner

    def _last_effect(self) -> list[Operation]:
        return []

    def needed(self) -> list[Operation]:
        """Return the nodes that the results need, with those of the arguments among them."""
        return FunctionBody.of((), self.results).operations()

    def captured(self) -> list[Tensor]:
        """Return the outer tensors that the results need."""
        needed = set(self.needed())
        return [outer for outer, inner in self.captures.items() if inner.op in needed]

    def inlined(self, arguments: Mapping[Tensor, Tensor]) -> list[Tensor]:
        """Build the results in the open graph, given a tensor for each argument that they need."""
        given = {self.captures[outer]: outer for outer in self.captured()} | dict(arguments)
        nodes = [op for op in self.needed() if given.keys().isdisjoint(op.output_tensors)]
        copies = copy_nodes(nodes, given, lambda op, inputs, _: copy_of(op, inputs))
        return [copies[result] for result in self.results]


def aliases(operands: Iterable[Operand]) -> list[Tensor]:
    """Return tensors of the open graph that have the same values, and that nothing else uses."""
    return [ops.Identity(operand).output for operand in operands]


def copy_of(op: Operation, inputs: Iterable[Tensor]) -> Operation:
    """Add a node like `op` to the open graph, on other inputs and with no control inputs."""
    graph = current_graph()
    captured = list(map(graph.capture, inputs))
    return op.copy(graph, graph.unique_name(op.type), captured, ())


def branch_like(op: Branching, selector: Tensor, branches: Sequence[Closure]) -> Sequence[Tensor]:
    """Build a node that chooses as `op` does, among other branches."""
    captured = list(dict.fromkeys(tensor for branch in branches for tensor in branch.captured()))
    functions = [branch.function("gradient_branch", captured, branch.results) for branch in branches]
    columns = list(zip(*(branch.results for branch in branches), strict=True))
    types = [column[0].dtype for column in columns]
    known = [reduce(covering, (tensor.shape for tensor in column)) for column in columns]
    if isinstance(op, ops.Case):
        return ops.Case(selector, captured, Tout=types, output_shapes=known, branches=functions).output
    then, otherwise = functions
    return ops.If(selector, captured, Tout=types, output_shapes=known, then_branch=then, else_branch=otherwise).output


def branches_of(op: Branching) -> Sequence[FunctionBody]:
    """Return the branches in the order that `branch_like` takes them."""
    functions = (op.then_branch, op.else_branch) if isinstance(op, ops.If) else op.functions()
    return [function.region for function in functions]


def loop(goes_on: Callable[..., Operand], step: Step, start: Sequence[Operand]) -> Sequence[Tensor]:
    """Build a While, and return its last values, with all of their shapes that no iteration changes."""
    initial = as_tensors(start)
    known, settled = [tensor.shape for tensor in initial], False
    while not settled:
        specs = [Spec(t.dtype, shape, content=t.spec.content) for t, shape in zip(initial, known, strict=True)]
        body = Closure.of(step, specs)
        relaxed = [covering(shape, result.shape) for shape, result in zip(known, body.results, strict=True)]
        known, settled = relaxed, relaxed == known
    test = Closure.of(lambda *values: [goes_on(*values)], specs)
    captured = list(dict.fromkeys(body.captured() + test.captured()))
    return ops.While(
        [*initial, *captured],
        cond=test.function("gradient_cond", captured, test.results),
        body=body.function("gradient_body", captured, [*body.results, *map(body.capture, captured)]),
        output_shapes=[*known, *(tensor.shape for tensor in captured)],
    ).output[: len(initial)]
