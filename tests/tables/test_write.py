import pandas as pd

from nearkin.tables.write import write_csv


def test_whole_floats_are_written_in_full(tmp_path):
    write_csv([pd.DataFrame({"id": [1e11, None], "ok": [True, False]})], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "id,ok\n100000000000,True\n,False\n"


def test_written_text_reads_back(tmp_path):
    parts = [
        pd.DataFrame({"a,b": texts, "x": [0.1, -2e-9]}) for texts in (["", "p"], ['"q"', "r,\ns"])
    ]
    write_csv(parts, tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv", na_filter=False).to_dict("list") == pd.concat(
        parts
    ).to_dict("list")
