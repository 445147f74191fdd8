"""Numbers in sentences."""

from collections.abc import Mapping, Sequence


def plural(count: int, noun: str, many: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def number(score: float | None) -> str:
    return "–" if score is None else f"{score:.3f}"


def span(ends: Sequence[float] | None) -> str:
    return "–" if ends is None else f"{ends[0]:.2f} to {ends[1]:.2f}"


def shares_in_words(shares: Mapping[str, float]) -> str:
    """
    >>> shares_in_words({"stain": 0.25, "backbone": 0.75})
    'backbone 75%, stain 25%'
    """
    return ", ".join(f"{name} {shares[name]:.0%}" for name in sorted(shares, key=lambda name: -shares[name]))


def left_out_in_words(reasons: Mapping[str, int]) -> list[str]:
    """One sentence, or none.

    >>> left_out_in_words({"no label": 2, "no patient id": 1})
    ['Left out: 3 images (2 × no label; 1 × no patient id).']
    """
    each = "; ".join(f"{count:,} × {reason}" for reason, count in reasons.items())
    return [f"Left out: {plural(sum(reasons.values()), 'image')} ({each})."] if reasons else []
