"""Writing boxes and arrows in Graphviz's DOT language. A model's names only ever appear as escaped text in labels."""

import html
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from graphops.drawing.flow import Flow, missing_types
from graphops.drawing.scopes import Box, Parts
from graphops.runtime.inspection.text import counted, listed, printable
from ops_registry import Operation, Tensor, ops
from ops_registry.core import shapes

_STYLE = [
    'graph [fontname="Helvetica", fontsize=11, nodesep=0.3, ranksep=0.3, newrank=true, labeljust=l]',
    'node [fontname="Helvetica", fontsize=11, shape=box, style=filled, color="#8b949e", margin="0.1,0.03", height=0.3]',
    'edge [fontname="Helvetica", fontsize=9, color="#6e7781", fontcolor="#57606a", arrowsize=0.7]',
]
_NODE = 'fillcolor="#ffffff"'
_SCOPE = 'fillcolor="#dbeafe", style="filled,rounded"'
_MISSING = 'fillcolor="#fecaca", color="#b91c1c"'
_INPUT = 'fillcolor="#dcfce7", shape=ellipse'
_OUTPUT = 'fillcolor="#fef3c7", shape=ellipse'
_CLUSTER = 'graph [style="filled,rounded", fillcolor="#8b949e18", color="#d0d7de"]'
_MAX_LINE = 60  # characters
_MAX_OUTPUTS = 4
_TELLING = ("LSTM", "GRU", "RNN", "While", "LoopCond", "Conv", "MatMul", "Einsum", "Pool", "Norm", "Softmax", "Gather")


def dot_source(flow: Flow, boxes: Sequence[Box], inputs: Mapping[Operation, str], outputs: Sequence[str]) -> str:
    """Return the DOT text. `inputs` names the nodes that are not in `boxes`, and `outputs` names those of `flow`."""
    ids = {op: f"input{number}" for number, op in enumerate(inputs)}
    ids |= {op: f"box{number}" for number, box in enumerate(boxes) for op in box.members}
    lines = [f"{ids[op]} [{_label(name, str(op.output_tensors[0].spec))}, {_INPUT}]" for op, name in inputs.items()]
    lines += _nested([(box.within, f"{ids[box.members[0]]} [{_box(box, flow)}]") for box in boxes], count())
    lines += _outputs(dict(zip(outputs, flow.outputs, strict=True)), ids)
    return "\n".join(["digraph model {", *(f"  {line}" for line in (*_STYLE, *lines, *_arrows(ids, inputs))), "}\n"])


def _outputs(outputs: Mapping[str, Tensor], ids: Mapping[Operation, str]) -> Iterator[str]:
    """Yield an ellipse for each output, with its arrow. Many outputs of one box share an ellipse."""
    by_box: dict[str, list[str]] = defaultdict(list)
    for name, tensor in outputs.items():
        by_box[ids[tensor.op]].append(name)
    for box, names in by_box.items():
        if len(names) > _MAX_OUTPUTS:
            labels = [_label(counted(len(names), "output"), *names[-_MAX_OUTPUTS:], "…")]
        else:
            labels = [_label(name, str(outputs[name].spec)) for name in names]
        for number, label in enumerate(labels):
            yield from (f"{box}_output{number} [{label}, {_OUTPUT}]", f"{box} -> {box}_output{number}")


def _nested(statements: Sequence[tuple[Parts, str]], numbers: Iterator[int]) -> list[str]:
    """Put the statements of each open scope in a cluster."""
    lines, inner = [], defaultdict(list)
    for within, statement in statements:
        if within:
            inner[within[0]].append((within[1:], statement))
        else:
            lines.append(statement)
    for name, members in inner.items():
        body = [_CLUSTER, _label(name), *_nested(members, numbers)]
        lines += [f"subgraph cluster{next(numbers)} {{", *(f"  {line}" for line in body), "}"]
    return lines


def _box(box: Box, flow: Flow) -> str:
    """Return the label and style of a box. A scope lists the ops that say most about it first."""
    present, weights = dict.fromkeys(op.type for op in box.members), sum(flow.weights[op] for op in box.members)
    types = sorted(present, key=lambda name: ([part not in name for part in _TELLING], name == ops.Identity.type))
    sizes = [counted(len(box.members), "node")] * (len(box.members) > 1) + [counted(weights, "weight")] * bool(weights)
    details = [listed(types, 2) * (types != box.name.split("/")[-1:]), ", ".join(sizes)]
    if missing := sorted({name for op in box.members for name in missing_types(op)}):
        return f"{_label(box.name, *details, f'not implemented: {listed(missing, 2)}')}, {_MISSING}"
    return f"{_label(box.name, *details)}, {_SCOPE if len(box.members) > 1 else _NODE}"


def _arrows(ids: Mapping[Operation, str], inputs: Mapping[Operation, str]) -> Iterator[str]:
    carried: dict[tuple[str, str], set[Tensor]] = defaultdict(set)
    for op, head in ids.items():
        for tensor in op.input_tensors:
            if ids.get(tensor.op, head) != head:
                carried[ids[tensor.op], head].add(tensor)
    for (tail, head), (first, *others) in carried.items():
        if others:
            yield f'{tail} -> {head} [label=" {1 + len(others)} tensors"]'
        elif first.shape and any(first.shape) and first.op not in inputs:
            yield f'{tail} -> {head} [label=" {shapes.show(first.shape)}"]'
        else:
            yield f"{tail} -> {head}"


def _label(title: str, *details: str) -> str:
    lines = [f'<font point-size="9" color="#424a53">{_text(line)}</font>' for line in filter(None, details)]
    rows = "".join(f"<tr><td>{line}</td></tr>" for line in (f"<b>{_text(title)}</b>", *lines))
    return f'label=<<table border="0" cellspacing="0" cellpadding="1">{rows}</table>>'


def _text(line: str) -> str:
    """Graphviz obeys entities and backslashes even here, and refuses a tag that holds nothing."""
    line = printable(line) if line.strip() else repr(line)
    if len(line) > _MAX_LINE:
        line = f"{line[: _MAX_LINE // 2]}…{line[1 - _MAX_LINE // 2 :]}"
    return html.escape(line, quote=False).replace("\\", "\\\\").replace("]", "&#93;")
