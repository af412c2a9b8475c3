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
