"""What a model file holds of each type. A change here needs a new version and a migration.

A file names a public estimator as users do, and an internal part by a key of its own. So a class
can be moved or renamed by changing its entry here, with no migration.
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
    class_name: str | None = None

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
_KIN = (
    "metric_", "n_neighbors_", "places_", "scores_", "mean_", "duplicates_", "novelty_", "decay_"
)  # fmt: skip
_ON_GRAPH = "distinct_rows_", "node_of_row_", "graph_"
_PIPELINE = "steps", "transform_input", "memory", "verbose"

SCHEMAS = {
    "KGMML": _closed_form(
        "nearkin.metric.learners.kgmml.estimator", "kernel_", "gamma_", "t_", "n_landmarks_",
        "blend_", "pairs_", "balance_", "open_ridge_", "open_scaling_", "unit_length_", "reader_",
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
        (*_KIN, "classes_", "codes_", "calibration_", "votes_", "floors_", "class_shares_"),
        ("n_features_in_", "feature_names_in_", "doubt_", "left_out_accuracy_"),
    ),
    "MetricRegressor": Schema(
        "nearkin.metric.predictors.regressor",
        (*_KIN, "targets_", "mixtures_", "intervals_", "duplicate_intervals_",
         "quantiles_"),
        ("n_features_in_", "feature_names_in_", "doubt_"),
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
        "nearkin.similarity.clustering", *_ON_GRAPH, "n_clusters_", "labels_", "levels_",
        "level_stabilities_",
    ),
    "PublishedClustering": _on_rows("nearkin.similarity.published", "graph_", "labels_"),
    "SimilarityPropagation": _on_rows(
        "nearkin.metric.propagation", *_ON_GRAPH, "classes_", "label_distributions_",
        "transduction_", "spread_", "guide_",
    ),
    "SimilarityRecommender": Schema(
        "nearkin.recommend.recommender",
        ("users_", "items_", "histories_", "popular_order_", "weights_", "similarity_",
         "kernel_weights_", "l2_", "item_power_", "user_power_", "popularity_power_",
         "feature_weight_", "onward_", "dislike_", "feature_kernel_", "occasions_", "blend_",
         "habits_", "unrated_"),
    ),
    "TableEncoder": Schema(
        "nearkin.tables.encode.encoder",
        ("n_features_in_", "feature_names_in_", "columns_", "decimal_"),
    ),
    "KinIndex": _on_rows(
        "nearkin.search.index", "space_", "collection_", "id_column_", cloned=("model",)
    ),
    "RecordMatcher": Schema(
        "nearkin.search.records.matcher", ("reader_", "importance_", "judge_", "odds_", "marks_")
    ),
    "SearchIndex": Schema(
        "nearkin.search.text.index",
        ("collection_", "id_column_", "texts_", "encoder_", "clicks_", "ranker_"),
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
    "blend": Schema("nearkin.recommend.scores.blend", class_name="Blend"),
    "blended_kernel": Schema("nearkin.numerics.kernels.blend", class_name="BlendedKernel"),
    "boolean_encoder": Schema("nearkin.tables.encode.categories", class_name="BooleanEncoder"),
    "boosted_map": Schema("nearkin.metric.learners.gblmnn", class_name="BoostedMap"),
    "calibration": Schema("nearkin.metric.predictors.calibration", class_name="Calibration"),
    "category_encoder": Schema("nearkin.tables.encode.categories", class_name="CategoryEncoder"),
    "checkpoint": Schema("nearkin.metric.learners.closed_form", class_name="Checkpoint"),
    "class_sums": Schema("nearkin.numerics.linalg.scatter", class_name="ClassSums"),
    "click_log": Schema("nearkin.search.text.clicks", class_name="ClickLog"),
    "clock": Schema("nearkin.recommend.usage.times", class_name="Clock"),
    "collection": Schema("nearkin.search.store.collection", class_name="Collection"),
    "column": Schema("nearkin.tables.encode.column", class_name="Column"),
    "date_block": Schema("nearkin.metric.core.dates", class_name="DateBlock"),
    "date_encoder": Schema("nearkin.tables.encode.amounts", class_name="DateEncoder"),
    "decay": Schema("nearkin.metric.predictors.horizon", class_name="Decay"),
    "distribution": Schema("nearkin.tables.distribution", class_name="Distribution"),
    "duplicates": Schema("nearkin.metric.predictors.duplicates", class_name="Duplicates"),
    "feature_map": Schema("nearkin.numerics.kernels.features", class_name="FeatureMap"),
    "forest": Schema("nearkin.numerics.trees", class_name="Forest"),
    "geometry": Schema("nearkin.metric.learners.kgmml.class_part", class_name="Geometry"),
    "guide": Schema("nearkin.metric.propagation", class_name="Guide"),
    "habits": Schema("nearkin.recommend.usage.histories", class_name="Habits"),
    "hashed_text_encoder": Schema("nearkin.tables.encode.ngrams", class_name="HashedTextEncoder"),
    "intervals": Schema("nearkin.metric.predictors.intervals", class_name="Intervals"),
    "inverted_file": Schema("nearkin.numerics.neighbors.inverted_file", class_name="InvertedFile"),
    "joined_map": Schema("nearkin.metric.learners.kgmml.joined", class_name="JoinedMap"),
    "joining": Schema("nearkin.metric.learners.kgmml.joined", class_name="Joining"),
    "kept_values": Schema("nearkin.search.store.kept", class_name="KeptValues"),
    "kernel": Schema("nearkin.numerics.kernels.functions", class_name="Kernel"),
    "kernel_mix": Schema("nearkin.similarity.kernel_mix", class_name="KernelMix"),
    "kin_space": Schema("nearkin.search.space", class_name="KinSpace"),
    "label_set_calibration": Schema(
        "nearkin.metric.predictors.calibration", class_name="LabelSetCalibration"
    ),
    "learned_kernel": Schema("nearkin.numerics.learned.kernel", class_name="LearnedKernel"),
    "local_correction": Schema("nearkin.metric.core.scores", class_name="LocalCorrection"),
    "member": Schema("nearkin.numerics.kernels.blend", class_name="Member"),
    "neighbor_mean": Schema("nearkin.metric.predictors.votes", class_name="NeighborMean"),
    "ngram_encoder": Schema("nearkin.tables.encode.ngrams", class_name="NgramEncoder"),
    "novelty": Schema("nearkin.metric.predictors.novelty", class_name="Novelty"),
    "number_encoder": Schema("nearkin.tables.encode.amounts", class_name="NumberEncoder"),
    "number_sums": Schema("nearkin.metric.supervision.sums", class_name="NumberSums"),
    "occasions": Schema("nearkin.recommend.usage.histories", class_name="Occasions"),
    "known_marks": Schema("nearkin.search.records.marks", class_name="KnownMarks"),
    "odds": Schema("nearkin.search.records.judging.odds", class_name="Odds"),
    "pair_judge": Schema("nearkin.search.records.judging.judge", class_name="PairJudge"),
    "places": Schema("nearkin.metric.predictors.places", class_name="Places"),
    "ranker": Schema("nearkin.search.text.ranker", class_name="Ranker"),
    "rarities": Schema("nearkin.search.records.compare.comparisons", class_name="Rarities"),
    "recipe": Schema("nearkin.metric.learners.kgmml.recipe", class_name="Recipe"),
    "record_reader": Schema("nearkin.search.records.reading", class_name="RecordReader"),
    "references": Schema("nearkin.metric.predictors.votes", class_name="References"),
    "running_sums": Schema("nearkin.metric.supervision.sums", class_name="RunningSums"),
    "scaler": Schema("nearkin.numerics.scaling", class_name="Scaler"),
    "scores": Schema("nearkin.metric.core.scores", class_name="Scores"),
    "searcher": Schema("nearkin.numerics.neighbors.approximate", class_name="Searcher"),
    "segment": Schema("nearkin.search.store.collection", class_name="Segment"),
    "sentence_encoder": Schema("nearkin.tables.encode.sentences", class_name="SentenceEncoder"),
    "stacked_kernels": Schema("nearkin.numerics.kernels.blend", class_name="StackedKernels"),
    "stored_columns": Schema("nearkin.search.store.columns", class_name="StoredColumns"),
    "table_reader": Schema("nearkin.tables.encode.features", class_name="TableReader"),
    "training_rows": Schema("nearkin.search.table_model", class_name="TrainingRows"),
    "tree": Schema("nearkin.numerics.trees", class_name="Tree"),
    "trend": Schema("nearkin.metric.core.trend", class_name="Trend"),
    "typed_columns": Schema("nearkin.numerics.learned.columns", class_name="TypedColumns"),
    "vector_encoder": Schema("nearkin.tables.encode.amounts", class_name="VectorEncoder"),
    "view": Schema("nearkin.similarity.kernel_mix", class_name="View"),
    "vote": Schema("nearkin.metric.predictors.votes", class_name="Vote"),
    "weighted": Schema("nearkin.numerics.scaling", class_name="Weighted"),
    "word_counts": Schema("nearkin.tables.parse.words", class_name="WordCounts"),
}  # fmt: skip


def class_named(name: str) -> Any:
    """Only the listed classes can be had, and each is imported when a file needs it."""
    schema = SCHEMAS[name]
    return getattr(import_module(schema.module), schema.class_name or name)


def name_of(cls: type) -> str | None:
    """The key under which files hold this class, if they can."""
    keys = (key for key, schema in SCHEMAS.items() if (schema.class_name or key) == cls.__name__)
    return next((key for key in keys if class_named(key) is cls), None)


@cache
def parameters_of(name: str) -> tuple[str, ...]:
    return SCHEMAS[name].listed_parameters or tuple(inspect.signature(class_named(name)).parameters)
