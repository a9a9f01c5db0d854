"""Showing the `>>>` examples of docstrings as code, which Markdown would take for nested quotations."""

import re

import griffe

EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


def with_fenced_examples(docstring: str) -> str:
    """Put each example, up to the next blank line, into a code fence."""
    return EXAMPLE.sub(r"```pycon\n\g<0>\n```", docstring)


class FenceExamples(griffe.Extension):
    """Applies `with_fenced_examples` to every docstring that mkdocstrings reads."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = with_fenced_examples(obj.docstring.value)
