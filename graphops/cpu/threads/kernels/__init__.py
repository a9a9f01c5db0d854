"""The native code of the thread pool."""
