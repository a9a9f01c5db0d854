"""The native code that walks and times programs and tapes."""
