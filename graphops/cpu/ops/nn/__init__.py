"""The CPU's lowerings and binders for the ops in `ops_registry.nn`."""
