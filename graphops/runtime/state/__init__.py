"""What a session keeps between runs: variables, tables and random streams."""
