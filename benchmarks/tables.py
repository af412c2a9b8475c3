"""Tables of results: printed, and with --write put between their marks in the docs."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(
    r"<!-- (?P<name>[\w-]+): written by a benchmark, (?P<check>\w+) -->\n"
    r"(?P<table>.*?)<!-- end -->",
    re.DOTALL,
)


@dataclass(frozen=True)
class Publisher:
    write: bool
    folder: Path = DOCS

    def __call__(self, name: str, table: pd.DataFrame, digits: int = 2) -> None:
        text = markdown(table, digits)
        print(f"{name}\n\n{text}", flush=True)
        if not self.write:
            return
        for path in self.folder.glob("*.md"):
            page = path.read_text("utf-8")
            for block in (block for block in BLOCK.finditer(page) if block["name"] == name):
                body = f"\n{text}\n"
                new = (
                    f"<!-- {name}: written by a benchmark, {checksum(body)} -->\n{body}<!-- end -->"
                )
                path.write_text(page[: block.start()] + new + page[block.end() :], "utf-8")
                return
        raise ValueError(f"No page has a place for the table {name!r}.")


def checksum(table: str) -> str:
    """By which a test sees that a table was edited by hand."""
    return f"{zlib.crc32(table.encode()):08x}"


def markdown(table: pd.DataFrame, digits: int = 2) -> str:
    def cell(value: Any) -> str:
        if pd.isna(value):
            return ""
        return f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    rows = [[table.index.name or "", *table.columns], ["---"] * (table.shape[1] + 1)]
    rows += [list(row) for row in table.itertuples()]
    return "\n".join("| " + " | ".join(map(cell, row)) + " |" for row in rows) + "\n"


def significant(value: float) -> str:
    """Three digits, for a table that holds sizes of every order."""
    return np.format_float_positional(value, 3, unique=False, fractional=False, trim="-")


def with_mean(table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([table, table.mean().to_frame("**mean**").T])
