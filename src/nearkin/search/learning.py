"""The distance of an index: as it is given, learned, or plain."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from nearkin.metric.predictors.base import KinPredictor
from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.metric.predictors.regressor import MetricRegressor
from nearkin.metric.supervision.groups import fit_with
from nearkin.metric.supervision.targets import holds_numbers
from nearkin.search.space import KinSpace, steps_of
from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.encode.subjects import subjects_of
from nearkin.tables.frames import as_frame, is_table
from nearkin.tables.names import name_list
from nearkin.tables.units import plain_scaler


def learn_space(model: Any, X: Any, y: Any, id_column: str | None) -> KinSpace:
    """The arguments are as in `KinIndex`."""
    steps = [] if model is None else steps_of(model)
    for step in steps:
        if not (hasattr(step, "transform") or isinstance(step, KinPredictor)):
            raise ValueError(f"{step!r:.60} gives no distance, since it has no transform.")
    if steps and y is None and _is_fitted(model):
        space = KinSpace.of(model)  # whose parts the user may go on to fit again
        return replace(space, encoder=deepcopy(space.encoder), steps=deepcopy(space.steps))

    steps, encoder = clone(steps), TableEncoder(rare_tokens=y is None) if is_table(X) else None
    if steps and isinstance(steps[0], TableEncoder):
        encoder = steps.pop(0)
    if y is not None and not steps:
        steps = [MetricRegressor() if holds_numbers(y) else MetricClassifier()]
    if encoder is None:
        return KinSpace.of(make_pipeline(*steps).fit(X, y)) if steps else KinSpace()
    encoder.set_params(ids=name_list(encoder.ids) + name_list(id_column or ()))
    features = encoder.fit_parse(X, y).features()
    if not steps:
        return KinSpace(encoder, scaler=plain_scaler(features))
    groups = subjects_of(as_frame(X), encoder.columns_).for_fitting
    pipeline = fit_with(make_pipeline(*steps), features, y, None, groups)
    return replace(KinSpace.of(pipeline), encoder=encoder)


def _is_fitted(model: Any) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True
