"""The device-independent part of binding gathers and scatters: their sizes, and their error messages."""


def outside(limits: tuple[int, ...]) -> str:
    """Return the message for a coordinate that is not below its limit."""
    return f"indices holds {{}}, which is not within {limits[0] if len(limits) == 1 else limits}"
