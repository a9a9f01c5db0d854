"""The native code that replays and times a tape."""
