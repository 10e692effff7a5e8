"""Numbers made readable, and users' text made harmless."""

import math
import re

_CONTROLS = re.compile(
    "[\0-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_IN_ASCII = {
    "θ": "theta",
    "α": "alpha",
    "λ": "lambda",
    "σ": "sigma",
    "ᵀ": "'",
    "²": "^2",
    "³": "^3",
    "×": "*",
    "≈": "~",
    "≤": "<=",
    "µ": "u",
}


def printable(text: str) -> str:
    """Spells out terminal escapes and other control characters. Line breaks stay."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def encodable(text: str, encoding: str) -> str:
    """Replaces each character that the encoding lacks with an ASCII stand-in."""
    if text.isascii() or encoding.startswith("utf"):
        return text
    return "".join(
        c if c.encode(encoding, "ignore") else _IN_ASCII.get(c) or ascii(c)[1:-1] for c in text
    )


def shown(text: str, encoding: str) -> str:
    """Any text, made safe for a terminal."""
    return encodable(printable(text), encoding)


def number(value: float | None, digits: int = 7) -> str:
    """Writes so many significant digits, but every digit before the point. Blank if undefined."""
    if value is None or math.isnan(value):
        return ""
    return f"{value:.0f}" if 10**digits <= abs(value) + 0.5 < 1e12 else f"{value + 0.0:.{digits}g}"


def p_value(value: float | None) -> str:
    return "<1e-16" if value is not None and value < 1e-16 else number(value, 2)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"
