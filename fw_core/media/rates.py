"""Frame rates as people type them."""

from fractions import Fraction

MAX_FPS = 120
_NTSC_RATES = [Fraction(whole * 1000, 1001) for whole in (15, 24, 30, 48, 60, 120)]


def typed_rate(fps: float) -> Fraction:
    """The rate that a typed number means: 29.97 is how people write 30000/1001, and 23.98 is 24000/1001."""
    for rate in _NTSC_RATES:
        if abs(fps - rate) < 0.005:
            return rate
    return Fraction(fps).limit_denominator(1000)
