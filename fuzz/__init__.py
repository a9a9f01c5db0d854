"""A fuzzer for graphops's readers and its binder: `python -m fuzz --help`."""
