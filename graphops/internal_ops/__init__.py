"""The ops that only passes and lowerings create. No file or builder names them."""
