"""Numbers as they are written in figures, tables and sentences."""

import math


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def number(value: float | None, digits: int = 3) -> str:
    """`digits` significant figures or the whole part, with no exponent: 0.00412, 38.6, 5,485."""
    if value is None or not math.isfinite(value):
        return "∞" if value == math.inf else "–"
    if isinstance(value, int) or value == 0:
        return f"{value:,.0f}"
    magnitude = math.floor(math.log10(abs(rounded(value, digits))))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def percent(share: float | None, digits: int = 2) -> str:
    return "–" if share is None else f"{number(100.0 * share, digits)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def size_words(static_mb: float | None) -> str:
    if static_mb is None:
        return ""
    return f"static cache from {megabytes(static_mb)} of text" if static_mb else "no static cache"


def megabytes(size: float) -> str:
    return f"{rounded(size):,g} MB"
