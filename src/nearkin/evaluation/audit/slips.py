"""Rare labels that look like a typing slip of a common one."""

from collections.abc import Mapping

from nearkin.tables.names import loose

_RARER = 10  # a slip has at most a tenth of its label's rows
_SHORTEST = (
    4  # letters; shorter labels, such as "cat" and "car", differ by one as a matter of course
)


def typing_slips(counts: Mapping[str, int]) -> dict[str, str]:
    """From each slip to the commonest label that it may stand for, given each label's rows."""
    commonest = sorted(counts, key=lambda label: -counts[label])
    found: dict[str, str] = {}
    for rare in commonest:
        for common in commonest:
            if counts[common] < _RARER * counts[rare]:
                break
            if _is_slip(loose(rare).rstrip("."), loose(common).rstrip(".")):
                found[rare] = found.get(common, common)
                break
    return found


def _is_slip(a: str, b: str) -> bool:
    """Whether they are equal, or a letter was added, dropped, changed or swapped with the next."""
    if a == b:
        return True
    start = _shared_start(a, b)
    end = _shared_start(a[start:][::-1], b[start:][::-1])
    x, y = a[start : len(a) - end], b[start : len(b) - end]
    is_one_edit = max(len(x), len(y)) == 1 or (len(x) == 2 and x == y[::-1])
    # "grade A" and "grade B" differ by a whole word, and "v1.1" and "v1.2" by a number.
    is_word = a[start - 1 : start].isalpha() or a[len(a) - end :][:1].isalpha()
    return is_one_edit and len(b) >= _SHORTEST and is_word and not any(map(str.isdigit, x + y))


def _shared_start(a: str, b: str) -> int:
    differing = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))
