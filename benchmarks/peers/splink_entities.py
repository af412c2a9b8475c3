"""Splink's entities for a CSV file, without labels. Run in an environment with splink.txt.

The settings are the same for any table: a fuzzy comparison of each column, and blocking on each
column that has many values. A user who tunes them for a table will do better.
"""

import sys

import pandas as pd
import splink.comparison_library as comparisons
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

table = pd.read_csv(sys.argv[1], dtype=str).rename(columns=lambda name: name.replace(" ", "_"))
table = table.apply(lambda cells: cells.str.strip().str.lower()).astype(object)
table = table.where(table.notna(), None).astype({"unique_id": int})
columns = [name for name in table if name not in ("unique_id", "side")]
keys = sorted(columns, key=lambda name: -table[name].nunique())
rules = [block_on(name) for name in keys if table[name].nunique() > 50]
settings = SettingsCreator(
    link_type="dedupe_only",
    comparisons=[comparisons.JaroWinklerAtThresholds(name) for name in columns],
    blocking_rules_to_generate_predictions=rules,
)
linker = Linker(table, settings, DuckDBAPI())
linker.training.estimate_probability_two_random_records_match([block_on(*keys[:2])], recall=0.3)
linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
for rule in rules[:3]:
    linker.training.estimate_parameters_using_expectation_maximisation(rule)
pairs = linker.inference.predict(threshold_match_probability=0.5)
groups = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.95)
groups.as_pandas_dataframe().to_csv(sys.argv[2], index=False)
