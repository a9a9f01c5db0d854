"""Finding out where a model's numbers go wrong."""

from graphops.debugging.nans import FirstNan, first_nan
from graphops.debugging.probes import Place

__all__ = ["FirstNan", "Place", "first_nan"]
