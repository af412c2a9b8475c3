"""Categories and booleans."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np

from nearkin.numerics.arrays import Array, unit_rows
from nearkin.numerics.spheres import CODE_WIDTH
from nearkin.tables.encode.amounts import GAP_SUFFIX
from nearkin.tables.encode.column import Oddity
from nearkin.tables.names import listed
from nearkin.tables.parse.labels import GAPS, Labels, look_alikes, plainest

TRUTHS = dict.fromkeys(("true", "yes", "y", "1"), 1) | dict.fromkeys(("false", "no", "n", "0"), 0)

_EXAMPLES = 3
_HIDDEN = "\0"  # starts the hash that stands for a forgotten category


@dataclass(frozen=True)
class CategoryEncoder:
    """An indicator column for each of the commonest values, and a code for each of the rest.

    A code is a vector of length 1 in `code_width` more columns, made from a hash of the text. So
    any number of values stay apart, and each row of the block has length 1.
    """

    categories: tuple[str, ...]
    code_width: int

    @classmethod
    def fit(cls, labels: Labels, most: int) -> tuple["CategoryEncoder", str]:
        texts = labels.texts
        kept = np.sort(np.argsort(-labels.counts(), kind="stable")[:most])
        note = f"{len(texts):,} values"
        if len(kept) < len(texts):
            note += f", of which all but the commonest {len(kept)} get a short code"
        if alike := look_alikes(texts):
            note += f"; {alike[0]!r} and {alike[1]!r} count as different"
        return cls(tuple(texts[i] for i in kept), CODE_WIDTH * (len(kept) < len(texts))), note

    @property
    def suffixes(self) -> tuple[str, ...]:
        codes = (" is rare" + f" [{i}]" * (i > 0) for i in range(self.code_width))
        return *(f"={category}" for category in self.categories), *codes

    def encode(self, labels: Labels) -> Array:
        width, indices = len(self.categories), self._indices(labels.texts)
        flags = np.zeros((len(labels.codes), width + 1), bool, order="F")
        flags[np.arange(len(flags)), indices[labels.codes]] = 1
        if not self.code_width:
            return flags[:, :width]
        codes = _codes(labels.texts, self.code_width) * (indices < 0)[:, None]
        return np.hstack([flags[:, :width], codes[labels.codes]])

    def oddities(self, labels: Labels) -> Iterator[Oddity]:
        if not self.code_width:
            is_new, is_empty = self._indices(labels.texts) < 0, np.array(labels.texts, object) == ""
            if gaps := int(labels.counts()[is_new & is_empty].sum()):
                yield Oddity("missing", gaps, "are empty, as no training row was")
            yield from unknown_values(labels, is_new & ~is_empty)

    def comparable(self, labels: Labels) -> Array:
        """Values without an indicator column share the code -1."""
        return np.asarray(self._indices(labels.texts)[labels.codes], float)

    def forgetting(self, texts: Collection[str]) -> "CategoryEncoder":
        """The same encoding, with a hash in place of each of these categories' names."""
        names = (_hidden(name) if name in texts else name for name in self.categories)
        return replace(self, categories=tuple(names))

    def _indices(self, texts: Sequence[str]) -> Array:
        """Each text's category, or -1. An unseen text may be a known one in another spelling."""
        exact = {category: index for index, category in enumerate(self.categories)}
        if all(text in exact for text in texts):
            return np.array([exact[text] for text in texts], np.intp)
        is_truth = {plainest(category) for category in exact} <= {"", *TRUTHS}

        def key(text: str) -> object:
            return TRUTHS.get(plainest(text), text) if is_truth else plainest(text)

        alike: dict[object, int] = {}
        for category, index in exact.items():
            alike[key(category)] = -1 if key(category) in alike else index
        has_hidden = any(category.startswith(_HIDDEN) for category in exact)

        def index_of(text: str) -> int:
            found = exact.get(text, alike.get(key(text), -1))
            return exact.get(_hidden(text), -1) if has_hidden and found < 0 else found

        return np.array(list(map(index_of, texts)), np.intp)


@dataclass(frozen=True)
class BooleanEncoder:
    """1 for true, yes or 1, and 0 for their opposites. Anything else gets the mean."""

    fill: float
    flags_gaps: bool

    @classmethod
    def fit(cls, labels: Labels) -> tuple["BooleanEncoder", str]:
        values = truths_in(labels.texts)[labels.codes]
        gaps = int(np.isnan(values).sum())
        fill = float(np.nansum(values) / max(len(values) - gaps, 1))
        return cls(fill, bool(gaps)), f"{fill:.0%} true" + f"; {gaps:,} missing" * bool(gaps)

    @property
    def suffixes(self) -> tuple[str, ...]:
        return ("", GAP_SUFFIX)[: 1 + self.flags_gaps]

    def encode(self, labels: Labels) -> Array:
        values = truths_in(labels.texts)
        features = np.column_stack([np.nan_to_num(values, nan=self.fill), np.isnan(values)])
        return np.asarray(features[labels.codes, : 1 + self.flags_gaps])

    def oddities(self, labels: Labels) -> Iterator[Oddity]:
        is_gap = np.array([text.lower() in GAPS for text in labels.texts])
        if gaps := labels.counts()[is_gap].sum():
            yield Oddity("missing", gaps, "are neither true nor false", not self.flags_gaps)
        yield from unknown_values(labels, np.isnan(truths_in(labels.texts)) & ~is_gap)

    def comparable(self, labels: Labels) -> Array:
        return np.asarray(truths_in(labels.texts)[labels.codes])


def unknown_values(labels: Labels, is_unknown: Array) -> Iterator[Oddity]:
    """`is_unknown` has a flag for each of the texts."""
    if is_unknown.any():
        examples = listed([labels.texts[i][:60] for i in np.flatnonzero(is_unknown)[:_EXAMPLES]])
        words = f"hold a value that the model does not know, such as {examples}"
        yield Oddity("unknown", int(labels.counts()[is_unknown].sum()), words)


def _codes(texts: Sequence[str], width: int) -> Array:
    """Unit vectors whose first number is positive. Saved models rely on this hash."""
    digests = (
        blake2b(plainest(text).encode(errors="replace"), digest_size=width).digest()
        for text in texts
    )
    codes = np.frombuffer(b"".join(digests), np.int8).reshape(-1, width) + 0.5
    codes[:, 0] = abs(codes[:, 0])
    return np.asarray(unit_rows(codes))


def _hidden(text: str) -> str:
    return _HIDDEN + blake2b(plainest(text).encode(errors="replace"), digest_size=8).hexdigest()


def truths_in(texts: Sequence[str]) -> Array:
    """1 for true or yes, 0 for false or no, and NaN for anything else."""
    return np.array([TRUTHS.get(plainest(text), np.nan) for text in texts], float)
