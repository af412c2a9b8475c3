"""A file of text, plain or gzipped, within the limits and with its encoding settled."""

import codecs
import gzip
import io
import re
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import chardet

from nearkin.runtime.messages import InputError, Parameter, warn
from nearkin.tables.limits import LONGEST_LINE, most_unpacked

_SCAN_BYTES, _TELLING_BYTES = 1 << 20, 1 << 16
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
# Unicode and the common code pages of Windows. Each rarer one would be mistaken for these.
_ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932",
    "cp949", "gb18030", "big5",
)  # fmt: skip


class TextFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        with path.open("rb") as file:
            self.is_gzip = file.read(2) == b"\x1f\x8b"
        self.size, self.n_quotes, sample = self._scan()
        name = (
            encoding
            or chardet.detect(sample, max_bytes=_TELLING_BYTES, include_encodings=_ENCODINGS)[
                "encoding"
            ]
        )
        self.encoding = codecs.lookup(name or "utf-8").name
        if not name or "\0" in "".join(self.first_lines(1)):
            raise InputError(
                "The file is not a text table, or is UTF-16 without a byte-order mark. "
                "For the latter, pass ",
                Parameter("encoding", "utf-16-le"),
                ".",
            )
        if not (encoding or self.encoding.startswith("utf")):
            guess = f"The text is not Unicode, and is read as {name}. If it looks garbled, pass "
            warn(guess, Parameter("encoding"), ".")

    def open_bytes(self) -> Any:
        return gzip.open(self.path) if self.is_gzip else self.path.open("rb")

    def open_text(self) -> TextIO:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        return io.TextIOWrapper(self.open_bytes(), encoding, newline="")

    def first_lines(self, count: int) -> list[str]:
        with self.open_text() as text:
            return [line.removeprefix("\ufeff") for line in islice(text, count)]

    def _scan(self) -> tuple[int, int, bytes]:
        """Enforce the limits. Count bytes and quotes, and sample where ASCII first ends."""
        limit, size, quotes, unbroken = most_unpacked(self.path.stat().st_size), 0, 0, 0
        sample = b""
        with self.open_bytes() as stream:
            while block := stream.read(_SCAN_BYTES):
                if 0 < len(sample) <= _TELLING_BYTES:
                    sample += block
                elif not (sample or block.isascii()) and (first := _NOT_ASCII.search(block)):
                    sample = block[max(first.start() - 100, 0) :]
                size += len(block)
                quotes += block.count(b'"') if b'"' in block else 0  # looking beats counting
                unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
                if size > limit:
                    raise ValueError(f"The file unpacks to more than its limit of {limit:,} bytes.")
                if unbroken >= LONGEST_LINE:
                    raise ValueError(f"A line is longer than the limit of {LONGEST_LINE:,} bytes.")
        return size, quotes, sample
