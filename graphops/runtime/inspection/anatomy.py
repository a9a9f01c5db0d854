"""Access to the internals of a plan."""

encloses = wrap_python_nodes = None
