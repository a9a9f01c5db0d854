"""The pytest plugin: a test that takes `graphops_op` or `graphops_device` runs once for each."""

import pytest

from ops_registry.core.registry import as_op_class, registered_ops


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("graphops")
    group.addoption("--graphops-op", action="append", metavar="NAME", help="Test only this op. Can be repeated.")
    group.addoption("--graphops-device", action="append", metavar="DEVICE", help="Can be repeated. [default: cpu]")
    group.addoption("--graphops-seed", type=int, default=0, help="The value of the fixture graphops_seed.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "graphops_ops(*ops): the op classes or names that graphops_op takes")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    option = metafunc.config.option
    if "graphops_op" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("graphops_ops")
        op_classes = list(map(as_op_class, marker.args) if marker else registered_ops().values())
        if option.graphops_op:
            op_classes = [op_class for op_class in op_classes if op_class.type in option.graphops_op]
        metafunc.parametrize("graphops_op", op_classes, ids=[op_class.type for op_class in op_classes])
    if "graphops_device" in metafunc.fixturenames:
        metafunc.parametrize("graphops_device", option.graphops_device or ["cpu"])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Refuse a misspelt op, for which every test would be skipped and the run would pass."""
    parameters = [item.callspec.params for item in items if hasattr(item, "callspec")]
    tested = {getattr(each.get("graphops_op"), "type", None) for each in parameters}
    if untested := [name for name in config.option.graphops_op or () if name not in tested]:
        raise pytest.UsageError(f"--graphops-op: no test takes {', '.join(untested)}")


@pytest.fixture
def graphops_seed(request: pytest.FixtureRequest) -> int:
    return int(request.config.option.graphops_seed)
