"""The process's thread pool."""
