"""Running a program: the memory of a call, and what Python does when the walker pauses."""
