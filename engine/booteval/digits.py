"""Numbers as people write them, the same in a gate's sentence, a table and a chart."""

import math

UNDEFINED = "–"

Bounds = tuple[float | None, float | None]
"""An interval's limits. None is open."""


def number(value: float | None, width: float | None = None, signed: bool = False, size: float = 0) -> str:
    """Up to four digits of the value, or of `size`; more if an interval's `width` needs them to show two."""
    if value is None:
        return UNDEFINED
    sign, size = "+" if signed and value else "", size or abs(value)
    digits = 3 if size < 10 else 2 if size < 100 else 1 if size < 1000 else 0
    if scale := width or 10 * size:
        digits = max(digits, 1 - math.floor(math.log10(min(scale, 1e300))))
    return f"{value:{sign}.4g}" if digits > 7 or size >= 1e15 else f"{value:{sign}z,.{digits}f}"


def stated(value: float) -> str:
    """A number that the caller gave, such as a bound, unrounded."""
    return f"{value:,.15g}"


def rounded_like(
    value: float | None, bounds: Bounds, *numbers: float | None, signed: bool = False
) -> list[str]:
    """The `numbers`, with the digits that a value in this interval is shown with."""
    low, high = bounds
    width = None if low is None or high is None else high - low
    size = max(abs(each or 0) for each in (value, low, high))
    return [number(each, width, signed, size) for each in numbers]


def span(start: str, stop: str) -> str:
    """Two rounded limits, of which either may be open."""
    if start == UNDEFINED:
        return UNDEFINED if stop == UNDEFINED else f"{stop} or less"
    return f"{start} or more" if stop == UNDEFINED else f"{start} to {stop}"


def with_interval(
    value: float | None, low: float | None, high: float | None, signed: bool = False
) -> tuple[str, str]:
    """A value and its interval, rounded alike."""
    point, start, stop = rounded_like(value, (low, high), value, low, high, signed=signed)
    return point, span(start, stop)


def figures(value: float | None, low: float | None, high: float | None, signed: bool = False) -> str:
    """Such as `0.696 (0.654 to 0.735)`."""
    point, interval = with_interval(value, low, high, signed)
    return point if interval == UNDEFINED else f"{point} ({interval})"


def p_value(value: float | None) -> str:
    """A p-value, never rounded to 0."""
    return UNDEFINED if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def percent(share: float | None) -> str:
    """A share as a whole percentage, never rounded to 0% or 100%."""
    if share is None:
        return UNDEFINED
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def confidence(level: float) -> str:
    """Such as `95%` or `98.3%`, with two digits of what is left to 100."""
    digits = max(1, 1 - math.floor(math.log10(max(100 * (1 - level), 1e-9))))
    return f"{round(100 * level, digits):.13g}%"
