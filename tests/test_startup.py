"""What a process imports before its first result."""

import graphops


def test_importing_graphops_leaves_out_what_few_programs_need(python):
    program = """
        import sys, graphops
        slow = "numba dask networkx rich click ml_dtypes importlib.metadata numpy.random"
        ours = [f"graphops.{name}" for name in ("nn", "functional", "autodiff", "testing")]
        print([name for name in [*slow.split(), *ours] if name in sys.modules])
    """
    assert python(program) == "[]"


def test_deferred_names_are_listed_and_found():
    assert set(graphops.__all__) <= set(dir(graphops))
    assert all(hasattr(graphops, name) for name in graphops.__all__)
