"""A TracedSize, and the SizeTrace that collects the expressions and guards of one tape."""

import operator
from collections.abc import Callable, Sequence
from math import inf
from typing import Any, cast

from ops_registry.core.sizes import operators as o
from ops_registry.core.sizes import polynomials
from ops_registry.core.sizes.floats import TracedFloat
from ops_registry.core.sizes.polynomials import Terms

_IDENTITIES = {o.ADD: 0, o.SUBTRACT: 0, o.MULTIPLY: 1, o.DIVIDE: 1}
_MOST_TERMS = _MOST_FACTORS = 6  # A longer polynomial counts as an atom, so that products of sums stay short.


def plain(value: Any) -> Any:
    """Return what guards have found a size to equal, an int or an earlier size, and anything else as it is."""
    while type(value) is TracedSize and value.equals is not None:
        value = value.equals
    return value


def _integer(value: Any) -> Any:
    """Return an operand as an int or a free TracedSize, or None if it is no integer."""
    if type(value) is int:
        return value
    if type(value) is TracedSize:
        return value if value.equals is None else plain(value)
    return operator.index(value) if hasattr(value, "__index__") and not getattr(value, "ndim", 0) else None


def _arithmetic(code: int, function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """Return a method and its reflected form."""

    def method(self: "TracedSize", other: Any) -> Any:
        if type(other) is not int and (other := _integer(given := other)) is None:
            return TracedFloat.of(function, self, given)
        return self.trace.apply(code, self if self.equals is None else plain(self), other)

    def reflected(self: "TracedSize", other: Any) -> Any:
        if type(other) is not int and (other := _integer(given := other)) is None:
            return TracedFloat.of(function, given, self)
        return self.trace.apply(code, other, self if self.equals is None else plain(self))

    return method, reflected


def _pinning(function: Callable[..., Any]) -> tuple[Any, Any]:
    return lambda self, other: function(int(self), other), lambda self, other: function(other, int(self))


def _comparison(decide: Callable[["SizeTrace", Any, Any], bool], function: Callable[[Any, Any], Any]) -> Any:
    def compare(self: "TracedSize", other: Any) -> Any:
        if (integer := _integer(other)) is not None:
            return decide(self.trace, plain(self), integer)
        return function(int(self), other) if hasattr(other, "__float__") else NotImplemented

    return compare


class TracedSize:
    """An integer that is `operator` applied to `left` and `right`, and was `hint` in the call that was traced.

    It is never below `least`, and a guard may have found what it `equals`. It prints as its number, as in `$7`.
    """

    __slots__ = ("equals", "hint", "key", "least", "left", "number", "operator", "right", "terms", "trace")

    def __init__(self, trace: "SizeTrace", code: int, left: Any, right: Any, hint: int, terms: Terms | None) -> None:
        self.trace, self.operator, self.left, self.right, self.hint = trace, code, left, right, hint
        self.number, self.least = len(trace.sizes), _least(code, left, right)
        self.key, self.equals = f"${self.number}", cast(Any, None)  # Hashing the size itself would pin it.
        self.terms = terms or polynomials.atom(self.number)
        trace.sizes.append(self)

    @property
    def is_pinned(self) -> bool:
        """Whether the trace serves only the calls in which this is its hint."""
        return type(plain(self)) is int

    __add__, __radd__ = _arithmetic(o.ADD, operator.add)
    __sub__, __rsub__ = _arithmetic(o.SUBTRACT, operator.sub)
    __mul__, __rmul__ = _arithmetic(o.MULTIPLY, operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(o.DIVIDE, operator.floordiv)
    __mod__, __rmod__ = _arithmetic(o.MODULO, operator.mod)
    __lshift__, __rlshift__ = _arithmetic(o.SHIFT, operator.lshift)
    __pow__, __rpow__ = _pinning(operator.pow)
    __rshift__, __rrshift__ = _pinning(operator.rshift)
    __and__, __rand__ = _pinning(operator.and_)
    __or__, __ror__ = _pinning(operator.or_)

    __eq__ = _comparison(lambda trace, a, b: trace.is_equal(a, b), operator.eq)
    __ne__ = _comparison(lambda trace, a, b: not trace.is_equal(a, b), operator.ne)
    __lt__ = _comparison(lambda trace, a, b: trace.is_less(a, b), operator.lt)
    __gt__ = _comparison(lambda trace, a, b: trace.is_less(b, a), operator.gt)
    __le__ = _comparison(lambda trace, a, b: not trace.is_less(b, a), operator.le)
    __ge__ = _comparison(lambda trace, a, b: not trace.is_less(a, b), operator.ge)

    def __truediv__(self, other: Any) -> Any:
        return TracedFloat.of(operator.truediv, self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return TracedFloat.of(operator.truediv, other, self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __neg__(self) -> Any:
        return self.trace.apply(o.SUBTRACT, 0, plain(self))

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def bit_length(self) -> Any:
        return self.trace.apply(o.BIT_LENGTH, plain(self), 0)

    def __bool__(self) -> bool:
        return not self.trace.is_equal(plain(self), 0)

    def __index__(self) -> int:
        if type(size := plain(self)) is TracedSize:
            self.trace.forced.append(size)
            self.trace.is_equal(size, self.hint)
        return self.hint

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return str(self.hint) if self.is_pinned else self.key


class SizeTrace:
    """The `sizes` of one trace, each after its operands. Guards are among them, and hold for all that follow.

    `askers` has, by each guard's number, the `asker` of that moment: the name of the node that was being traced.
    Those that are `forced` were pinned by a use as a plain int, and not by a comparison.
    """

    def __init__(self) -> None:
        self.sizes: list[TracedSize] = []
        self.asker, self.askers = "", dict[int, str]()
        self.forced: list[TracedSize] = []
        self._by_terms: dict[Terms, TracedSize] = {}
        self.results: dict[object, Any] = {}  # of operators, guards and memoized functions, by their operands

    def input(self, hint: int) -> Any:
        """Return a size that each call supplies."""
        size = TracedSize(self, o.INPUT, 0, 0, hint, None)
        self._by_terms[size.terms] = size
        return size

    def apply(self, code: int, left: Any, right: Any) -> Any:
        """Return an operator's result on ints and free sizes: an int, if it is the same in all calls."""
        if type(left) is int and type(right) is int:
            return o.OPERATORS[code][1](left, right)
        key = code, left if type(left) is int else left.key, right if type(right) is int else right.key
        if (result := self.results.get(key)) is None:
            result = self.results[key] = self._new(code, left, right)
        return result if type(result) is int or result.equals is None else plain(result)

    def is_less(self, left: Any, right: Any) -> bool:
        """Compare two sizes, and guard the answer unless it is sure."""
        answer: bool = _hint(left) < _hint(right)
        lower, upper = (left, right) if answer else (right, left)
        if not _is_at_most(lower, upper, -answer):
            self._require(o.REQUIRE_LESS if answer else o.REQUIRE_AT_MOST, lower, upper)
            if type(upper) is TracedSize:
                upper.least = max(upper.least, _lowest(lower) + answer)
        return answer

    def is_equal(self, left: Any, right: Any) -> bool:
        """Compare two sizes, and guard the answer unless it is sure."""
        if left is right:
            return True
        answer: bool = _hint(left) == _hint(right)
        if type(left) is int or (type(right) is TracedSize and right.number > left.number):
            left, right = right, left
        if type(left) is int or (type(right) is int and right < left.least):
            return answer
        self._require(o.REQUIRE_EQUAL if answer else o.REQUIRE_UNEQUAL, left, right)
        if answer:
            left.equals = right
            if type(right) is TracedSize:
                right.least = max(right.least, left.least)
        elif type(right) is int and right == left.least:
            left.least += 1
        return answer

    def forced_inputs(self) -> set[int]:
        """Return the numbers of the inputs from which a forced size follows."""
        reached = {size.number for size in self.forced}
        for size in reversed(self.sizes):
            if size.number in reached:
                reached.update(x.number for x in (size.left, size.right) if type(x) is TracedSize)
        return {number for number in reached if self.sizes[number].operator == o.INPUT}

    def evaluate(self, inputs: Sequence[int]) -> list[int]:
        """Return the value of each size for other inputs, which must pass the guards."""
        values: list[int] = []
        given = iter(inputs)
        for size in self.sizes:
            left, right = (x if type(x) is int else values[x.number] for x in (size.left, size.right))
            values.append(next(given) if size.operator == o.INPUT else o.OPERATORS[size.operator][1](left, right))
        return values

    def _require(self, code: int, left: Any, right: Any) -> None:
        if (key := (code, _key(left), _key(right))) not in self.results:
            if (type(left) is int and abs(left) >= o.LIMIT) or (type(right) is int and abs(right) >= o.LIMIT):
                return  # A free size is within the limit.
            self.askers[len(self.sizes)] = self.asker
            self.results[key] = TracedSize(self, code, left, right, True, None)

    def _new(self, code: int, left: Any, right: Any) -> Any:
        if type(right) is int and _IDENTITIES.get(code) == right:
            return left
        if code in (o.DIVIDE, o.MODULO) and right == 0:
            raise ZeroDivisionError("integer division or modulo by zero")
        if code in (o.MINIMUM, o.MAXIMUM):
            for lower, upper in ((left, right), (right, left)):
                if _is_at_most(lower, upper):
                    return lower if code == o.MINIMUM else upper
        terms = _polynomial(code, _terms(left), _terms(right))
        if terms is not None and (known := self._by_terms.get(terms, polynomials.value_of(terms))) is not None:
            return known
        hint = o.OPERATORS[code][1](_hint(left), _hint(right))
        operand = 1 << _hint(right) if code == o.SHIFT else _hint(right)
        if max(abs(hint), abs(_hint(left)), abs(operand)) >= o.LIMIT:
            return o.OPERATORS[code][1](int(left), int(right))
        is_short = terms and len(terms) <= _MOST_TERMS and max(len(factors) for factors, _ in terms) <= _MOST_FACTORS
        size = TracedSize(self, code, left, right, hint, terms if is_short else None)
        self._by_terms[size.terms] = size
        return size


def _key(value: Any) -> object:
    return value if type(value) is int else value.key


def _hint(value: Any) -> Any:
    return value if type(value) is int else value.hint


def _lowest(value: Any) -> Any:
    return value if type(value) is int else value.least


def _terms(value: Any) -> Terms:
    return polynomials.constant(value) if type(value) is int else value.terms


def _is_at_most(lower: Any, upper: Any, margin: int = 0) -> bool:
    """Return whether `lower <= upper + margin` is sure."""
    if type(lower) is int:
        return bool(lower <= _lowest(upper) + margin)
    if type(upper) is int:
        return False
    difference = polynomials.value_of(polynomials.add(lower.terms, upper.terms, -1))
    return difference is not None and difference <= margin


def _polynomial(code: int, left: Terms, right: Terms) -> Terms | None:
    if code in (o.ADD, o.SUBTRACT):
        return polynomials.add(left, right, 1 if code == o.ADD else -1)
    if code == o.MULTIPLY:
        return polynomials.multiply(left, right)
    if code in (o.DIVIDE, o.MODULO) and (quotient := polynomials.divide(left, right)) is not None:
        return quotient if code == o.DIVIDE else ()
    return None


def _least(code: int, left: Any, right: Any) -> float:
    if code == o.INPUT or code in o.GUARDS:
        return -inf
    a, b = _lowest(left), _lowest(right)
    if code in (o.ADD, o.MINIMUM, o.MAXIMUM) or (code == o.MULTIPLY and a >= 0 and b >= 0):
        return o.OPERATORS[code][1](a, b)
    if type(right) is int and (code == o.SUBTRACT or (code == o.DIVIDE and right > 0)) and a > -inf:
        return o.OPERATORS[code][1](a, right)
    is_natural = (code in (o.DIVIDE, o.SHIFT) and a >= 0 and b >= 0) or (code == o.MODULO and b >= 0)
    return 0 if is_natural or code in (o.LESS, o.EQUAL, o.BIT_LENGTH) else -inf
