"""The last step of a reduction, from the combination of some terms to its result."""

from graphops.cpu.jit import Vector, quotient
from graphops.cpu.kernels.formulas.complex import Complex
from graphops.cpu.kernels.formulas.table import formula
from ops_registry.core.dtypes import COMPLEX, FLOATS, INTEGERS, NUMBERS


@formula("Total", on=NUMBERS)
def unchanged(total: Vector, terms: int) -> Vector:
    return total


@formula("Mean", on=FLOATS)
def mean(total: Vector, terms: int) -> Vector:
    return total / terms


@formula("Mean", on=INTEGERS)
def mean_of_integers(total: Vector, terms: int) -> Vector:
    return quotient(total, terms)


@formula("Mean", on=COMPLEX)
def mean_of_complex(total: Complex, terms: int) -> Complex:
    return total[0] / terms, total[1] / terms
