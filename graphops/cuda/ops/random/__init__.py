"""The GPU's binders for the ops in `ops_registry.random`."""
