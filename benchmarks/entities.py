"""From records to entities, through two rounds of 100 suggested pairs, beside Splink."""

import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics.cluster import pair_confusion_matrix

from benchmarks import common
from benchmarks.people import companies
from benchmarks.records import from_suggestions
from benchmarks.tables import Publisher

SET_ASIDE = ("historical_figures",)
SEEDS = range(3)


def sets(folder: Path) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    for name in ("chicago_sites", *SET_ASIDE, "transactions"):
        table = pd.read_csv(folder / f"{name}.csv.gz", dtype=str).drop(columns="id")
        yield name + " †" * (name in SET_ASIDE), table, table.pop("entity").to_numpy(int)
    yield "companies", *companies(5000)


def pairwise_f1(truth: np.ndarray, found: Any) -> float:
    (_, wrong), (missed, right) = pair_confusion_matrix(truth, pd.factorize(found)[0])
    return 2 * right / (2 * right + wrong + missed)


def resolved(table: pd.DataFrame, entity: np.ndarray) -> Any:
    """Each record's entity. A table with a `side` is two tables, which are linked one to one."""
    if "side" not in table:
        return from_suggestions(table, entity).resolve(table)["entity"]
    left, right = (part.drop(columns="side") for _, part in table.groupby("side"))
    matcher = from_suggestions(left, entity[np.r_[left.index, right.index]], right)
    links, groups = matcher.link(left, right, one_to_one=True), np.arange(len(table))
    groups[links["second"]] = links["first"]
    return groups


def share_that_lasts(table: pd.DataFrame, entity: np.ndarray) -> float:
    """Of the old records, those that keep their entity id once a tenth more are added."""
    n = round(len(table) / 1.1)
    matcher = from_suggestions(table[:n], entity[:n])
    after = matcher.resolve(table, previous=matcher.resolve(table[:n]))[:n]
    return np.mean(after["entity"] == after["previous"])


def by_splink(python: str, table: pd.DataFrame) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "records.csv"), index_label="unique_id")
        script = Path(__file__).parent / "peers" / "splink_entities.py"
        subprocess.run([python, script, path, path], check=True, capture_output=True)
        return pd.read_csv(path).sort_values("unique_id")["cluster_id"]


def measure(table: pd.DataFrame, entity: np.ndarray, peer: str | None) -> dict[str, Any]:
    """A seed is another order of the rows, which gives other suggestions."""
    row: dict[str, Any] = {}
    for seed in SEEDS:
        order = np.random.default_rng(seed).permutation(len(table))
        shuffled = table.iloc[order].reset_index(drop=True)
        seconds, found = common.timed(partial(resolved, shuffled, entity[order]))
        row[f"F1, seed {seed}"] = pairwise_f1(entity[order], found)
    row["seconds"] = f"{seconds:.1f}"
    row["ids kept"] = np.nan if "side" in table else share_that_lasts(table, entity)
    if peer is not None:
        seconds, found = common.timed(partial(by_splink, peer, table))
        row |= {"Splink: F1": pairwise_f1(entity, found), "Splink: seconds": f"{seconds:.1f}"}
    return row


def main() -> None:
    warnings.simplefilter("ignore")
    parser = common.arguments(__doc__)
    parser.add_argument("--peer-python", help="a Python with benchmarks/peers/splink.txt installed")
    args = parser.parse_args()
    rows = {name: measure(*data, args.peer_python) for name, *data in sets(args.data)}
    Publisher(args.write)("match-entities", pd.DataFrame.from_dict(rows, orient="index"), 3)


if __name__ == "__main__":
    main()
