import pandas as pd
import pytest

from nearkin import read_pairs


@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("a,b,same\n", "{0},{1},{2}"),
        ("", "{0},{1},{2}"),
        ("Checked pairs\n\na;b;same\n", "{0};{1};{2}"),
        ("x,y,verdict,remarks\n", "{0},{1},{2},seen twice"),
        ("p,q,duplicate,label,checked\n", "{0},{1},{2},some words,yes"),
        ("Label,a,b\n", "{2},{0},{1}"),
        (",a,b,z\n", "7,{0},{1},{2}"),
        ("a,b,Unnamed: 2\n", "{0},{1},{2}"),
        ("a,b,\n", "{0},{1},{2}"),
    ],
)
def test_every_form_of_a_pairs_file(header, line, by_id, tmp_path):
    names = "pqrst" if by_id else "12345"
    pairs, marks = [[0, 1], [0, 3], [2, 4], [3, 4]], [1, 0, 0, 1]
    rows = [line.format(names[a], names[b], m) for (a, b), m in zip(pairs, marks, strict=True)]
    (tmp_path / "pairs").write_text(header + "\n".join(rows))
    found = read_pairs(tmp_path / "pairs", list(names) if by_id else 5)
    assert (found[0].tolist(), found[1].tolist()) == (pairs, marks)


def test_an_id_that_stands_twice_is_refused(tmp_path):
    with pytest.raises(ValueError, match="'p' stands twice in the id column 'code'"):
        read_pairs(tmp_path / "pairs", pd.Series(list("pqp"), name="code"))


@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.parametrize(
    ("header", "line"),
    [("query,clicked\n", "{0},{1}"), ("", "{0},{1}"), ("Clicks\n\na;b\n", "{0};{1}"),
     (",a,b\n", "7,{0},{1}"), ("a,b,\n", "{0},{1},"), ("", "{0}\t{1}")],
)  # fmt: skip
def test_two_columns_are_alike_pairs(header, line, by_id, tmp_path):
    names, pairs = "pqrst" if by_id else "12345", [[0, 1], [0, 3], [2, 4], [3, 4]]
    rows = [line.format(names[a], names[b]) for a, b in pairs]
    (tmp_path / "pairs").write_text(header + "\n".join(rows))
    found = read_pairs(tmp_path / "pairs", list(names) if by_id else 5)
    assert (found[0].tolist(), found[1]) == (pairs, None)


def test_marks_that_are_not_understood_are_not_taken_for_yes(tmp_path):
    (tmp_path / "pairs").write_text("a,b,same\np,q,ja\np,r,nein\n")
    with pytest.raises(ValueError, match="'ja'"):
        read_pairs(tmp_path / "pairs", list("pqr"))


@pytest.mark.parametrize(("top", "mark"), [("Checked", ",yes"), ("a,b,", ",yes"), ("Clicks", "")])
def test_the_first_pair_under_a_title_is_not_taken_for_the_header(top, mark, tmp_path):
    (tmp_path / "pairs").write_text(f"{top}\np,q{mark}\nq,r{mark}\nr,s{mark}\n")
    assert read_pairs(tmp_path / "pairs", list("pqrs"))[0].tolist() == [[0, 1], [1, 2], [2, 3]]
