"""The limits on a process's memory and on a call's time."""
