"""The Markdown of the reference: an index for each public module, and a page for each public name and each op.

mkdocstrings renders functions and classes from their source. An op's signature is not in its source, so its
page is written from its schema.
"""

import inspect
from collections.abc import Iterator
from dataclasses import MISSING
from importlib import import_module

from doctest_blocks import with_fenced_examples
from public_api import MODULES, public_names

from graphops import Operation
from graphops.testing.inventory import gradient_of, runs_on
from ops_registry.core.definition.introspection import describe_fields, description_of, show_default
from ops_registry.core.registry import built_in_ops

LINE_LENGTH = 88
OWN_INDEXES = {
    "graphops.ops": "../../docs/ops.md",
    **{module: f"../{module}/index.md" for module in MODULES},
}


def reference_pages() -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each page."""
    for module in MODULES:
        yield from _module_pages(module)
    for name, op in built_in_ops().items():
        yield op_path(name), _op_page(op)


def op_path(name: str) -> str:
    return f"reference/graphops.ops/{name}.md"


def _module_pages(module: str) -> Iterator[tuple[str, str]]:
    sections: dict[str, list[str]] = {"Modules": [], "Classes": [], "Functions": [], "Type aliases": []}
    for name, item in sorted(public_names(module).items(), key=lambda pair: pair[0].lower()):
        kind, link = _kind(item), OWN_INDEXES.get(f"{module}.{name}")
        if link is None:
            # Some file systems would take the pages of `Variable` and `variable` for one.
            link = f"class-{name}.md" if kind == "Classes" else f"{name}.md"
            yield f"reference/{module}/{link}", _name_page(module, name)
        summary = "" if kind == "Type aliases" else _summary(item)
        sections[kind].append(f"| [`{name}`]({link}) | {summary} |")
    tables = (
        "\n".join([f"## {title}\n", "| Name | Summary |", "|---|---|", *rows])
        for title, rows in sections.items()
        if rows
    )
    description = with_fenced_examples(inspect.getdoc(import_module(module)))
    yield f"reference/{module}/index.md", "\n\n".join([f"# {module}", description, *tables])


def _kind(item: object) -> str:
    if inspect.ismodule(item):
        return "Modules"
    if inspect.isfunction(item):
        return "Functions"
    return "Classes" if inspect.isclass(item) else "Type aliases"


def _summary(item: object) -> str:
    return " ".join(inspect.getdoc(item).split("\n\n")[0].split())


def _name_page(module: str, name: str) -> str:
    return f"---\ntitle: {module}.{name}\n---\n\n::: {module}.{name}\n\nIn [`{module}`](index.md).\n"


def _op_page(op: type[Operation]) -> str:
    family = op.__module__.split(".")[1]
    description = with_fenced_examples(description_of(op))
    blocks = [f"# graphops.ops.{op.type}", f"```python\n{_builder_signature(op)}\n```", description]
    for title, entries in describe_fields(op.schema).items():
        blocks += [f"**{title}**", "\n".join(f"- `{name}`: {text}" for name, text in entries.items())]
    home = "tensorflow.compiler.tf2xla.ops.gen_xla_ops" if op.type.startswith("Xla") else "tf.raw_ops"
    facts = {
        "In TensorFlow": f"`{home}.{op.type}`" if op.in_tensorflow else "no, only in graphops",
        "Runs on": runs_on(op),
        "Gradient": gradient_of(op),
        "Family": f"[{family}](../../docs/ops.md#{family})",
    }
    blocks += ["**Support**", "\n".join(f"- {topic}: {fact}" for topic, fact in facts.items() if fact)]
    return "\n\n".join(blocks) + "\n"


def _builder_signature(op: type[Operation]) -> str:
    attrs = [
        field.name if field.default is MISSING else f"{field.name}={show_default(field)}" for field in op.schema.attrs
    ]
    parameters = [*(port.name for port in op.schema.inputs), "*", *attrs, "name=''"]
    line = f"{op.type}({', '.join(parameters)})"
    return line if len(line) <= LINE_LENGTH else "\n".join([f"{op.type}(", *(f"    {p}," for p in parameters), ")"])
