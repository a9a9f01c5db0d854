"""Control flow: calls, branches, loops, assertions and lists of tensors."""
