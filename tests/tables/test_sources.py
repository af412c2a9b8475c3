"""Tables that are not one file or one DataFrame: Parquet folders, LazyFrames, RecordBatches."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nearkin import (
    KinIndex,
    MetricClassifier,
    MetricRegressor,
    SimilarityRecommender,
    TableEncoder,
    evaluate,
    read_table,
)
from nearkin.tables.read.source import open_table

SIZES = np.sin(np.arange(60.0)).round(3)
TABLE = pd.DataFrame(
    {"size": SIZES, "weight": SIZES[::-1] ** 2, "kind": np.where(SIZES > 0, "big", "small")}
)
NUMBERS = TABLE[["size", "weight"]]


def test_the_parts_of_a_folder_are_read_in_order(tmp_path):
    dd.from_pandas(TABLE, npartitions=12).to_parquet(tmp_path, write_metadata_file=True)
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part.0.parquet.crc").write_text("checksum")
    TABLE[:0].to_parquet(tmp_path / "empty.parquet")
    table = read_table(tmp_path)
    assert table.to_dict("list") == TABLE.to_dict("list")
    assert table.index.tolist() == list(range(1, 61))
    with open_table(tmp_path) as opened:  # as the commands read it
        pd.testing.assert_frame_equal(opened.sample()[0], table)


def test_hive_partitions_are_columns(tmp_path):
    columns = {"n": [1, 2, 3], "town": ["São Paulo/SP", None, "a=b"], "code": ["007", "7", "7"]}
    pq.write_to_dataset(pa.table(columns), tmp_path, partition_cols=["town", "code"])
    table = read_table(tmp_path).sort_values("n")
    assert table.to_dict("list") == columns | {"town": ["São Paulo/SP", "", "a=b"]}


def test_a_folder_that_is_not_one_table_is_refused(tmp_path):
    with pytest.raises(IsADirectoryError, match="holds none"):
        read_table(tmp_path)
    TABLE.to_parquet(tmp_path / "a.parquet")
    NUMBERS.to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=r"a.parquet and b.parquet .* has 'kind'"):
        read_table(tmp_path)
    TABLE.to_csv(tmp_path / "c.csv")
    with pytest.raises(IsADirectoryError, match=r"holds c\.csv"):
        read_table(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(IsADirectoryError, match="Delta Lake"):
        read_table(tmp_path)


ORDERS = pd.DataFrame(
    [(f"u{u}", f"i{(u + i) % 7}") for u in range(20) for i in range(3)], columns=["user", "item"]
)
USES = {
    "encoder": lambda to: TableEncoder().fit(to(TABLE)).transform(to(TABLE)),
    "classifier": lambda to: (
        MetricClassifier(random_state=0).fit(to(NUMBERS), TABLE["kind"]).predict(to(NUMBERS))
    ),
    "regressor": lambda to: (
        MetricRegressor(random_state=0).fit(to(NUMBERS), SIZES).predict(to(NUMBERS))
    ),
    "index": lambda to: KinIndex().fit(to(TABLE)).query(to(TABLE))["id"],
    "recommender": lambda to: SimilarityRecommender().fit(to(ORDERS)).recommend(["u1"], 2),
    "evaluate": lambda to: evaluate(to(TABLE), "kind").index,
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    "convert",
    [lambda frame: pl.from_pandas(frame).lazy(), pa.RecordBatch.from_pandas],
    ids=["LazyFrame", "RecordBatch"],
)
def test_lazy_frames_and_record_batches_work_as_pandas_does(convert, use):
    np.testing.assert_array_equal(USES[use](convert), USES[use](lambda frame: frame))
