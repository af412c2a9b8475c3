"""Limits on input. Each lies well above real use, and is checked before the work it guards."""

MOST_COLUMNS = 100_000
"""In a table, and again after its categories become columns."""

MOST_FIELDS = 200
"""Columns by which records are compared."""

MOST_CLASSES = 10_000
MOST_LABELS = 1000
LONGEST_LINE = 16 << 20
LARGEST_WORKBOOK = 2 << 30
MOST_SHEET_CELLS = 200_000_000

_ALWAYS_UNPACKED = 512 << 20
_MOST_EXPANSION = 300


def most_unpacked(packed_size: int) -> int:
    """The bytes to which a compressed file may expand."""
    return max(_ALWAYS_UNPACKED, _MOST_EXPANSION * packed_size)


def require_within(count: int, limit: int, what: str) -> None:
    """Refuse `count` of `what` if that is more than `limit`."""
    if count > limit:
        raise ValueError(f"There are {count:,} {what}, and the limit is {limit:,}.")
