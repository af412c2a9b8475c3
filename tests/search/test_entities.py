"""Entities, their ids, merged records and one-to-one links."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import special
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from benchmarks.entities import pairwise_f1
from benchmarks.people import balanced_marks, companies, people, true_pairs
from benchmarks.records import from_suggestions
from nearkin import RecordMatcher, load, match, merge_records, save
from nearkin.numerics.graph.linkage import average_linkage, likeliest_links, one_to_one
from nearkin.search.records.entities import entity_table


@pytest.fixture(scope="module")
def fitted():
    table, person = people(800)
    return table, person, RecordMatcher().fit(table, *balanced_marks(person, 100))


@pytest.mark.parametrize("seed", range(5))
def test_average_linkage_on_all_pairs_is_that_of_scipy(seed):
    pairs = np.column_stack(np.triu_indices(40, 1))
    values = np.random.default_rng(seed).random(len(pairs))
    expected = hierarchy.fcluster(hierarchy.average(1 - values), 0.4, "distance")
    assert adjusted_rand_score(expected, average_linkage(pairs, values, np.arange(40), 0.6)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_one_to_one_links_are_the_best_of_all_assignments(seed):
    chances = np.random.default_rng(seed).random((5, 5))
    gains = special.logit(chances).clip(0)
    best = max(gains[range(5), order].sum() for order in permutations(range(5)))
    pairs = np.argwhere(chances > 0)
    is_chosen = one_to_one(pairs, chances.ravel(), 0.5)
    assert gains.ravel()[is_chosen].sum() == pytest.approx(best)
    assert all(len(set(side)) == len(side) for side in pairs[is_chosen].T)


def test_the_last_two_records_without_a_link_are_likelier_to_match():
    pairs, chances = np.arange(20)[:, None] + [0, 1000], np.r_[[0.99] * 19, 0.2]
    assert likeliest_links(pairs, chances, 0.5, (20, 20)).all()
    assert likeliest_links(pairs, chances, 0.5, (1000, 1000)).sum() == 19


def test_two_rounds_resolve_entities_of_one_to_500_records():
    table, company = companies(1500, seed=3)
    suggested = match(table)[["first", "second"]].to_numpy() - 1
    assert 0.1 < np.equal(*company[suggested.T]).mean() < 0.9
    matcher = from_suggestions(table, company)
    found = matcher.resolve(table)
    assert found.columns.tolist() == ["id", "entity", "confidence"]
    assert found["id"].tolist() == table.index.tolist()
    assert pairwise_f1(company, found["entity"]) > 0.95
    assert len(matcher.duplicates(table)) < len(true_pairs(company)) / 2

    pairs = np.random.default_rng(0).integers(len(table), size=(5000, 2))
    chances, is_match = matcher.predict_proba(table, pairs)[:, 1], np.equal(*company[pairs.T])
    assert is_match[chances < 0.01].mean() < 0.01
    assert is_match[chances > 0.99].mean() > 0.98


def test_150_copies_are_one_entity(fitted):
    table = pd.concat([fitted[0], fitted[0][:1].iloc[[0] * 150]], ignore_index=True)
    found = RecordMatcher().fit(table, *balanced_marks(fitted[1], 100)).resolve(table)
    assert found["entity"][[0, *range(800, 950)]].nunique() == 1


def test_a_no_is_never_joined_and_a_yes_always_is(fitted, tmp_path):
    table, person, _ = fitted
    a, b, _ = np.flatnonzero(person == np.flatnonzero(np.bincount(person) == 3)[0])
    c, d = np.flatnonzero(np.bincount(person)[person] == 1)[:2]
    known = true_pairs(person)
    known = known[person[known[:, 0]] != person[a]][:50]
    matcher = RecordMatcher().fit(table, [*known, (a, b), (c, d)], [1] * 50 + [0, 1])
    save(matcher, tmp_path / "matcher")
    entity = load(tmp_path / "matcher").resolve(table[::-1]).set_index("id")["entity"]
    assert entity[a] != entity[b]
    assert entity[c] == entity[d]
    listed = matcher.duplicates(table).dropna()
    for _, group in listed.groupby("group"):
        assert not {a, b} <= {*group["first"], *group["second"]}


def test_marks_that_contradict_each_other_are_named(fitted):
    table = fitted[0].rename(index="r{}".format)
    pairs = [("r0", "r1"), ("r1", "r2"), ("r5", "r6"), ("r0", "r2")]
    matcher = RecordMatcher().fit(table, pairs, [1, 1, 1, 0])
    with pytest.raises(ValueError, match="'r0' = 'r1' = 'r2'"):
        matcher.resolve(table)


def test_spaces_in_a_chinese_title_do_not_count():
    titles = [f"{1980 + i}年{town}市水利工作年报" for i in range(10) for town in "江林峰"]
    table = pd.DataFrame({"title": [*titles, *titles[:4], "1989年 峰市 水利工作年报"]})
    pairs = [(i, 30 + i) for i in range(4)] + [(i, i + 4) for i in range(9)]
    matcher = RecordMatcher().fit(table, pairs, [1] * 4 + [0] * 9)
    assert matcher.predict(table, [(29, 34)])[0]


def test_ids_last_as_records_are_added(fitted):
    table, person, matcher = fitted
    before = matcher.resolve(table[:720])
    after = matcher.resolve(table[::-1], previous=before).set_index("id").sort_index()
    assert (after["entity"][:720] == before["entity"]).mean() >= 0.99
    assert after["previous"][720:].isna().all()
    assert pairwise_f1(person, after["entity"]) > 0.97


def test_merges_and_splits_are_reported():
    names = pd.Index([*"abcdefg"])
    before = pd.DataFrame({"id": [*"abcdef", "gone"], "entity": [1, 1, 2, 3, 3, 3, 4]})
    after = entity_table(names, np.array([0, 0, 0, 1, 2, 2, 3]), np.ones(7), before)
    entity = after["entity"].tolist()
    assert entity[:3] + entity[4:6] == [1, 1, 1, 3, 3]
    assert len({entity[3], entity[6], 1, 2, 3, 4}) == 6
    assert after.attrs == {"merges": {1: [1, 2]}, "splits": {3: [3, entity[3]]}}
    with pytest.raises(ValueError, match="No id of the previous"):
        entity_table(pd.Index(["x"]), np.array([0]), np.ones(1), before)


def test_each_kind_of_column_is_merged_by_its_rule():
    table = pd.DataFrame(
        {
            "id": ["b1", "a222", "c3", "d4"],
            "name": ["A. Berg", "Ann Berg", None, "Bo"],
            "town": ["Oslo", "Oslo West", "OSLO ", None],
            "seen": ["2020-01-31", "2021-05-01", "n/a", "2019-01-01"],
            "zip": [np.nan, 2119, 2120, 2120],
        }
    )
    entities = pd.DataFrame({"id": [3, 2, 1, 0], "entity": [*"yxxx"]})
    merged = merge_records(table, entities)
    assert merged.iloc[0].tolist() == ["x", 3, "b1", "Ann Berg", "Oslo", "2021-05-01", 2119]
    assert merged.iloc[1].dropna().tolist() == ["y", 1, "d4", "Bo", "2019-01-01", 2120]
    with pytest.raises(ValueError, match="id 3 is in the table's index, and not among"):
        merge_records(table, entities[1:])


def test_one_to_one_links_give_no_record_two(fitted):
    (table, person), matcher = people(800, seed=1), fitted[2]
    left, right = table[:400], table[400:]
    assert matcher.link(left, right)["first"].duplicated().any()
    links = matcher.link(left, right, one_to_one=True)
    assert links["first"].is_unique
    assert links["second"].is_unique
    assert np.mean(person[links["first"]] == person[links["second"]]) > 0.97


def test_marks_of_suggested_pairs_give_hard_matches_their_chance():
    table, person = people(2000, seed=4)
    table = table[["given", "town", "born"]]
    matcher, pairs = from_suggestions(table, person), true_pairs(person)
    assert matcher.predict_proba(table, pairs)[:, 1].mean() > 0.9
