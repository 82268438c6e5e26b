"""Numbers as people read them."""

from pydantic import ByteSize


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 shot" or "3 shots"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def size(count: int) -> str:
    """A number of bytes, such as "1.5 GB"."""
    return ByteSize(count).human_readable(decimal=True, separator=" ")


def duration(seconds: float) -> str:
    """A rough length of time for an estimate, such as "40 s", "12 min" or "1.5 h"."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
