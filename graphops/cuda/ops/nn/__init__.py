"""The GPU's lowerings and binders for the ops in `ops_registry.nn`."""
