"""The CPU's tapes: writing a trace for them, encoding it, and the walker that runs every program."""
