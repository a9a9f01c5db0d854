"""The normal form of a traced size, by which equal expressions are found and needless guards are left out.

A polynomial is a sorted tuple of terms. A term is the sorted numbers of its factors, and a nonzero coefficient.
"""

from collections.abc import Iterable
from typing import TypeAlias

Term: TypeAlias = tuple[tuple[int, ...], int]
Terms: TypeAlias = tuple[Term, ...]


def constant(value: int) -> Terms:
    return (((), value),) if value else ()


def atom(number: int) -> Terms:
    """Return the polynomial of a size that has no other form than itself."""
    return (((number,), 1),)


def value_of(terms: Terms) -> int | None:
    """Return the value of a polynomial that has no factors."""
    if not terms:
        return 0
    return None if terms[-1][0] else terms[0][1]


def add(left: Terms, right: Terms, sign: int = 1) -> Terms:
    return _collected([*left, *[(factors, sign * coefficient) for factors, coefficient in right]])


def multiply(left: Terms, right: Terms) -> Terms:
    return _collected([(tuple(sorted(a + b)), m * n) for a, m in left for b, n in right])


def divide(dividend: Terms, divisor: Terms) -> Terms | None:
    """Return the quotient, if the divisor is one term that divides each of the dividend's.

    >>> divide((((0, 1), 64), ((1,), 8)), (((1,), 4),)), divide(atom(0), constant(2))
    ((((), 2), ((0,), 16)), None)
    """
    if dividend == divisor:
        return constant(1)
    if len(divisor) != 1:
        return None
    ((shared, scale),), quotient = divisor, []
    for factors, coefficient in dividend:
        rest = list(factors)
        for factor in shared:
            if factor not in rest:
                return None
            rest.remove(factor)
        if coefficient % scale:
            return None
        quotient.append((tuple(rest), coefficient // scale))
    return tuple(sorted(quotient))


def _collected(terms: Iterable[Term]) -> Terms:
    sums: dict[tuple[int, ...], int] = {}
    for factors, coefficient in terms:
        sums[factors] = sums.get(factors, 0) + coefficient
    return tuple(sorted([term for term in sums.items() if term[1]]))
