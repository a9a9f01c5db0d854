"""Variables, lookup tables and their checkpoints."""
