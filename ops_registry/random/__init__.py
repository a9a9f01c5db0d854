"""Random numbers, from stateful and stateless streams."""
