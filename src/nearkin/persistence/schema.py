"""What a model file holds of each type. A change here needs a new version and a migration.

A file names a type and never its module, so classes can move.
"""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Schema:
    """A type is saved as its constructor's parameters and, once it is fitted, as its state.

    Some fits do not set the `optional` state, and the `solved` state waits until `partial_fit`
    has seen two classes. Another library's parameters are listed, as it may add more. Once it
    is fitted, its `cloned` parameters are saved unfitted, since they may hold rows that it dropped.
    """

    module: str
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    solved: tuple[str, ...] = ()
    listed_parameters: tuple[str, ...] = ()
    cloned: tuple[str, ...] = ()

    @property
    def state(self) -> tuple[str, ...]:
        return (*self.required, *self.optional, *self.solved)

    def lacking(self, state: Mapping[str, Any]) -> list[str]:
        """What no fit could have left out of this state."""
        is_waiting = "checkpoint_" in state and not state["checkpoint_"].is_informative
        needed = self.required if is_waiting else self.required + self.solved
        return [name for name in needed if name not in state]


def _on_rows(module: str, *required: str, optional: tuple[str, ...] = (), **more: Any) -> Schema:
    return Schema(module, ("n_features_in_", *required), ("feature_names_in_", *optional), **more)


def _closed_form(
    module: str, *chosen: str, optional: tuple[str, ...] = (), solved: tuple[str, ...] = ()
) -> Schema:
    optional = "classes_", "target_", "checkpoint_", *optional
    return _on_rows(
        module, "scaling_", "ridge_", *chosen, optional=optional, solved=("map_", *solved)
    )


_LARGE_MARGIN = "classes_", "scaling_", "n_components_", "loss_", "n_iter_", "map_"
_GRAPH = "scaling_", "n_candidates_", "l1_", "l2_", "mix_", "similarity_", "n_iter_"
_KIN = "metric_", "n_neighbors_", "places_", "space_"
_ON_GRAPH = "distinct_rows_", "node_of_row_", "graph_"
_PIPELINE = "steps", "transform_input", "memory", "verbose"

SCHEMAS = {
    "KGMML": _closed_form(
        "nearkin.metric.learners.kgmml.estimator", "kernel_", "gamma_", "t_", "n_landmarks_",
        "blend_", "pairs_", "balance_", "open_ridge_", "open_scaling_", "unit_length_",
        optional=("robust_", "solver_", "doubt_"), solved=("rank_", "n_components_"),
    ),
    "GMML": _closed_form("nearkin.metric.learners.gmml", "t_"),
    "LowRankGMML": _closed_form(
        "nearkin.metric.learners.low_rank_gmml", "n_components_", "t_",
        optional=("loss_",), solved=("n_iter_",),
    ),
    "DMLMJ": _closed_form("nearkin.metric.learners.dmlmj", "n_components_"),
    "LMNN": _on_rows("nearkin.metric.learners.lmnn", *_LARGE_MARGIN),
    "GBLMNN": _on_rows("nearkin.metric.learners.gblmnn", *_LARGE_MARGIN, "n_estimators_"),
    "MetricClassifier": Schema(
        "nearkin.metric.predictors.classifier",
        (*_KIN, "classes_", "codes_", "references_", "evidence_weights_", "floors_"),
        ("n_features_in_", "feature_names_in_", "doubt_", "mapped_"),
    ),
    "MetricRegressor": Schema(
        "nearkin.metric.predictors.regressor",
        (*_KIN, "targets_", "voters_", "kin_", "mixtures_", "intervals_"),
        ("n_features_in_", "feature_names_in_"),
    ),
    "PairClassifier": Schema(
        "nearkin.metric.predictors.pair_classifier",
        ("n_features_in_", "classes_", "metric_", "threshold_", "slope_"),
    ),
    "SKLM": _on_rows("nearkin.similarity.sklm", *_GRAPH, "kernel_", "gamma_"),
    "MKLM": _on_rows(
        "nearkin.similarity.mklm", *_GRAPH, "kernels_", "kernel_names_", "kernel_weights_",
        "view_weights_", "objective_history_",
    ),
    "SimilarityClustering": _on_rows(
        "nearkin.similarity.clustering", *_ON_GRAPH, "n_clusters_", "labels_", "levels_"
    ),
    "SimilarityPropagation": _on_rows(
        "nearkin.metric.propagation", *_ON_GRAPH, "classes_", "label_distributions_",
        "transduction_", "spread_", "guide_",
    ),
    "SimilarityRecommender": Schema(
        "nearkin.recommend.recommender",
        ("users_", "items_", "histories_", "popular_order_", "weights_", "similarity_",
         "kernel_weights_", "l2_", "item_power_", "user_power_", "popularity_power_",
         "feature_weight_", "onward_", "dislike_", "feature_kernel_", "occasions_", "blend_",
         "habits_"),
    ),
    "TableEncoder": Schema(
        "nearkin.tables.encode.encoder",
        ("n_features_in_", "feature_names_in_", "columns_", "decimal_"),
    ),
    "KinIndex": _on_rows(
        "nearkin.search.index", "space_", "collection_", "id_column_", cloned=("model",)
    ),
    "RecordMatcher": Schema(
        "nearkin.search.records.matcher", ("reader_", "importance_", "judge_", "odds_")
    ),
    "TableModel": Schema("nearkin.search.table_model", ("rows_",), listed_parameters=_PIPELINE),
    # scikit-learn's
    "Pipeline": Schema("sklearn.pipeline", listed_parameters=_PIPELINE),
    "StandardScaler": _on_rows(
        "sklearn.preprocessing", "n_samples_seen_", "mean_", "var_", "scale_",
        listed_parameters=("copy", "with_mean", "with_std"),
    ),
    "MinMaxScaler": _on_rows(
        "sklearn.preprocessing", "n_samples_seen_", "scale_", "min_", "data_min_", "data_max_",
        "data_range_", listed_parameters=("feature_range", "copy", "clip"),
    ),
    # Parts, which are nothing but their parameters
    "Blend": Schema("nearkin.recommend.scores.blend"),
    "BlendedKernel": Schema("nearkin.numerics.kernels.blend"),
    "BooleanEncoder": Schema("nearkin.tables.encode.categories"),
    "BoostedMap": Schema("nearkin.metric.learners.gblmnn"),
    "CategoryEncoder": Schema("nearkin.tables.encode.categories"),
    "Checkpoint": Schema("nearkin.metric.learners.closed_form"),
    "ClassSums": Schema("nearkin.numerics.linalg.scatter"),
    "Clock": Schema("nearkin.recommend.usage.times"),
    "Collection": Schema("nearkin.search.collection"),
    "Column": Schema("nearkin.tables.encode.column"),
    "DateEncoder": Schema("nearkin.tables.encode.amounts"),
    "FeatureMap": Schema("nearkin.numerics.kernels.features"),
    "Forest": Schema("nearkin.numerics.trees"),
    "Geometry": Schema("nearkin.metric.learners.kgmml.class_part"),
    "Guide": Schema("nearkin.metric.propagation"),
    "Habits": Schema("nearkin.recommend.usage.histories"),
    "KinMean": Schema("nearkin.metric.predictors.kin_mean"),
    "Intervals": Schema("nearkin.metric.predictors.intervals"),
    "InvertedFile": Schema("nearkin.numerics.neighbors.inverted_file"),
    "JoinedMap": Schema("nearkin.metric.learners.kgmml.joined"),
    "Joining": Schema("nearkin.metric.learners.kgmml.joined"),
    "KeptValues": Schema("nearkin.search.kept"),
    "Kernel": Schema("nearkin.numerics.kernels.functions"),
    "KernelMix": Schema("nearkin.similarity.kernel_mix"),
    "KinSpace": Schema("nearkin.search.space"),
    "Member": Schema("nearkin.numerics.kernels.blend"),
    "NgramEncoder": Schema("nearkin.tables.encode.ngrams"),
    "NumberEncoder": Schema("nearkin.tables.encode.amounts"),
    "NumberSums": Schema("nearkin.metric.supervision.sums"),
    "Occasions": Schema("nearkin.recommend.usage.histories"),
    "Odds": Schema("nearkin.search.records.odds"),
    "PairJudge": Schema("nearkin.search.records.judge"),
    "Places": Schema("nearkin.metric.predictors.places"),
    "Rarities": Schema("nearkin.search.records.comparisons"),
    "Recipe": Schema("nearkin.metric.learners.kgmml.choices"),
    "RecordReader": Schema("nearkin.search.records.reading"),
    "References": Schema("nearkin.metric.predictors.votes"),
    "RunningSums": Schema("nearkin.metric.supervision.sums"),
    "Scaler": Schema("nearkin.numerics.scaling"),
    "Searcher": Schema("nearkin.numerics.neighbors.approximate"),
    "Segment": Schema("nearkin.search.collection"),
    "SentenceEncoder": Schema("nearkin.tables.encode.sentences"),
    "TrainingRows": Schema("nearkin.search.table_model"),
    "Tree": Schema("nearkin.numerics.trees"),
    "VectorEncoder": Schema("nearkin.tables.encode.amounts"),
    "View": Schema("nearkin.similarity.kernel_mix"),
    "Weighted": Schema("nearkin.numerics.scaling"),
}  # fmt: skip


def class_named(name: str) -> Any:
    """Only the listed classes can be had, and each is imported when a file needs it."""
    return getattr(import_module(SCHEMAS[name].module), name)


@cache
def parameters_of(name: str) -> tuple[str, ...]:
    return SCHEMAS[name].listed_parameters or tuple(inspect.signature(class_named(name)).parameters)
