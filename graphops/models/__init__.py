"""Whole models: loading them with their variables, saving them, and freezing them."""
