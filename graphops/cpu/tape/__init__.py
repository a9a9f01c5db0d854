"""The CPU's tape: its format, writing one, and replaying it."""
