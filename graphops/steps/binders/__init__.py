"""The logic that the binders of every device share. A device supplies only the call of its own kernel."""
