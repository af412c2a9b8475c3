"""Subjects and copies are held out whole, so confidence is that of new ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import (
    DMLMJ,
    GBLMNN,
    GMML,
    KGMML,
    LMNN,
    MetricClassifier,
    TableEncoder,
    evaluate,
    fit_file,
)
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.groups import check_groups
from nearkin.metric.supervision.pairs import Pairs
from nearkin.numerics.linalg.ridge import fit_ridge
from nearkin.numerics.repeats import copy_groups

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.runtime.messages.InputWarning")

RNG = np.random.default_rng(3)
WHO = RNG.permutation(np.arange(320) // 4)
COPIES, Y, NEW = (
    RNG.normal(size=(80, 5))[WHO],
    RNG.integers(2, size=80)[WHO],
    RNG.normal(size=(200, 5)),
)
VISITS = COPIES + 0.1 * RNG.normal(size=COPIES.shape)
TABLE = pd.DataFrame(VISITS).add_prefix("x")


def confidence(model, rows=NEW):
    return model.predict_proba(rows).max(axis=1).mean()


def test_leaving_groups_out_equals_fitting_without_them(rng):
    K, targets, weights = rbf_kernel(NEW[:30]), rng.normal(size=(30, 2)), rng.uniform(1, 3, 30)
    groups = rng.integers(14, size=30)
    found = fit_ridge(K.copy(), targets, 0.1, weights).left_out_residuals(groups)
    for held in (groups == group for group in set(groups)):
        A = K[~held][:, ~held] + np.diag(0.1 / weights[~held])
        bordered = np.block([[A, np.ones((len(A), 1))], [np.ones(len(A)), 0]])
        solved = np.linalg.solve(bordered, np.vstack([targets[~held], [0, 0]]))
        np.testing.assert_allclose(
            found[held], targets[held] - K[held][:, ~held] @ solved[:-1] - solved[-1]
        )


def test_no_fold_or_trial_splits_a_group_or_a_copy(rng):
    groups = np.where(WHO < 40, WHO // 2, 100 + np.arange(320))
    classes = Classes(WHO % 5, groups=groups).with_copies(COPIES)
    for fold in classes.folds(rng):
        for names in (groups, WHO):
            assert not set(names[fold.train_rows]) & set(names[fold.held_rows])
    for trial in classes.trials(rng):
        who, is_train = WHO[trial.rows], np.isin(np.arange(len(trial.rows)), trial.train_rows)
        assert not set(who[is_train]) & set(who[~is_train])
    pairs = Pairs(rng.integers(320, size=(200, 2)), 320, np.arange(200) % 2 == 0)
    for fold in pairs.with_copies(COPIES).folds(rng):
        assert (~np.isin(WHO[fold.held.entries], WHO[fold.train.entries])).any(axis=1).all()


def test_codes_that_repeat_by_chance_are_no_copies(rng):
    assert copy_groups(rng.integers(4, size=(300, 4))) is None
    assert copy_groups(rng.integers(2, size=(100, 60)).repeat(3, axis=0)).max() == 99


@pytest.mark.parametrize(
    "metric", [None, StandardScaler(), make_pipeline(StandardScaler(), KGMML())], ids=repr
)
def test_confidence_is_that_of_new_subjects(metric):
    assert confidence(MetricClassifier(metric).fit(VISITS, Y), COPIES) > 0.75  # known subjects
    for rows, groups in (VISITS, WHO.astype(str)), (COPIES, None):
        model = MetricClassifier(metric).fit(rows, Y, groups=groups)
        assert confidence(model) < 0.65
        assert model.familiarity(NEW).trust.mean() > 0.9  # so the calibration is the cause


@pytest.mark.parametrize("learner", [KGMML, GMML, DMLMJ, LMNN, GBLMNN])
@pytest.mark.parametrize("groups", [WHO % 2, WHO % 6, WHO])
def test_any_grouping_can_be_fitted(learner, groups):
    assert np.isfinite(learner().fit(VISITS, WHO % 6, groups=groups).transform(NEW)).all()


def test_groups_are_checked():
    assert check_groups(["a", None, "a", "", 1, np.nan], 6).tolist() == [0, 1, 0, 2, 3, 4]
    with pytest.raises(ValueError, match=r"shape \(320,\); got \(3,\)"):
        KGMML().fit(VISITS, Y, groups=[1, 2, 3])
    with pytest.raises(ValueError, match="one group"):
        MetricClassifier().fit(VISITS, Y, groups=np.ones(320))


@pytest.mark.parametrize(
    ("names", "role"),
    [
        (np.char.add("P", WHO.astype(str)), "category"),
        (WHO, "category"),
        (WHO * 7919 % 100_003, "number"),
    ],
)
def test_subjects_are_found_whatever_the_column_is_called(names, role, tmp_path):
    table = TABLE.assign(x=names)
    encoder = TableEncoder().fit(table, Y)
    assert encoder.columns_[-1].role == role
    assert pd.factorize(encoder.subjects(table))[0].tolist() == pd.factorize(WHO)[0].tolist()
    scores = evaluate(table.assign(y=Y), "y")
    assert (scores["error"] > 0.3).all()
    assert scores.loc["KGMML", "error on known values"] < 0.1
    table.assign(y=Y).to_csv(tmp_path / "visits.csv", index=False)
    new = (
        pd.DataFrame(NEW)
        .add_prefix("x")
        .assign(x=names[:200] * 2 + names.max() + 1 if names.dtype.kind == "i" else "someone else")
    )
    assert confidence(fit_file(tmp_path / "visits.csv", "y"), new) < 0.65


def test_a_column_that_only_decides_the_label_stays(rng):
    age = rng.integers(40, size=320)
    tables = [
        (pd.DataFrame({"x": np.char.add("P", WHO.astype(str)), "size": rng.random(320) + Y}), Y),
        (pd.DataFrame({"age": age, "height": age + rng.random(320)}), age > 17),
        (TABLE.assign(copy=WHO.astype(str)), WHO),
    ]
    for table, y in tables:
        encoder = TableEncoder().fit(table, y)
        assert encoder.subjects(table) is None
        assert all(column.feature_names for column in encoder.columns_)


@pytest.mark.parametrize("name", ["patient_id", "who"])
def test_what_describes_a_subject_stays_a_feature(name, rng):
    age = rng.integers(30, 70, 80)[WHO]
    table = TABLE.assign(age=age, **{name: WHO})
    roles = {
        c.name: (c.role, c.names_subjects) for c in TableEncoder().fit(table, age > 50).columns_
    }
    assert (roles["age"], roles[name]) == (("number", False), ("category", True))
