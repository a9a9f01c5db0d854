"""The GPU's tape: writing a list of launches, and replaying it."""
