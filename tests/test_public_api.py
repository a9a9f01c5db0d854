"""Every public name has a docstring, and a signature that a person can read."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

API = runpy.run_path(str(Path(__file__).parents[1] / "docs/site/public_api.py"))
MODULES = [*API["MODULES"], "graphops.nn.initializers"]
NAMES = {
    f"{module}.{name}": item
    for module in MODULES
    for name, item in API["public_names"](module).items()
    if inspect.isfunction(item) or inspect.isclass(item)
}
METHODS = {
    f"{owner}.{name}": method
    for owner, item in NAMES.items()
    if inspect.isclass(item)
    for name, method in inspect.getmembers(item, lambda member: inspect.isfunction(member) or inspect.ismethod(member))
    if (name == "__call__" or not name.startswith("_")) and method.__module__.startswith(("graphops", "ops_registry"))
}
CALLABLES = {name: item for name, item in (NAMES | METHODS).items() if not name.endswith("Error")}


@pytest.mark.parametrize("name", NAMES)
def test_it_has_a_docstring(name):
    written = vars(NAMES[name])["__doc__"] if inspect.isclass(NAMES[name]) else NAMES[name].__doc__
    assert written
    assert not written.startswith(f"{NAMES[name].__name__}("), "that is the one which a dataclass makes up"


@pytest.mark.parametrize("name", CALLABLES)
def test_its_signature_is_readable(name):
    signature = str(inspect.signature(CALLABLES[name]))
    advice = f"{CALLABLES[name].__module__} may need `from __future__ import annotations`"
    assert "numpy._typing" not in signature, advice
    assert len(signature) <= 400, advice


@pytest.mark.parametrize("name", [name for name in NAMES if re.match(r"graphops\.(functional|nn)\.\w+$", name)])
def test_its_docstring_names_every_argument(name):
    item = NAMES[name]
    if inspect.isclass(item):
        item, text = item.__init__, f"{item.__doc__} {item.__init__.__doc__}"
    else:
        text = item.__doc__
    named = {*re.findall(r"\w+", text), "self", "args", "kwds", "kwargs"}
    assert set(inspect.signature(item).parameters) <= named
