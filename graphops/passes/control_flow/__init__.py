"""Control-flow lowering: rewriting the functions of loops and branches, and reading lists from dense tensors."""
