"""Extra header rows are joined or skipped, and a first record is never taken for one."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest


@pytest.fixture(params=["csv", "xlsx"])
def read_rows(request, read):
    """Read lines of cells between bars, once they are saved in each format."""

    def read_rows(lines, **options):
        rows = [line.split("|") for line in lines]
        if request.param == "csv":
            csv.writer(text := io.StringIO()).writerows(rows)
            return read(text.getvalue(), **options)
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([int(cell) if cell.isdigit() else cell or None for cell in row])
        book.save(file := io.BytesIO())
        return read(file.getvalue(), **options)

    return read_rows


IMPORT_IDS = "|".join(f'{{"ImportId":"QID{i}","timeZone":"UTC"}}' for i in range(3))
PETS = [
    f"{100 + i}|{'Yes' if i % 2 else 'No'}|{'Cat' * (i % 2)}|{'Dog' * (i % 3 > 0)}"
    for i in range(12)
]
SCORES = [f"2024-05-{10 + i}|{i % 5}|{'Yes' if i % 2 else 'No'}" for i in range(12)]
WORDS = [f"{'red' if i % 2 else 'blue'}|{'oak' if i % 3 else 'ash'}|big|no" for i in range(12)]
HEADERS = {
    "SurveyMonkey": (["ID|Ok?|Cat?|Dog?", "|Response|Response|Response"], PETS, "ID|Ok?|Cat?|Dog?"),
    "options": (["ID|Ok?|Pets|", "|Response|Cat|Dog"], PETS, "ID|Ok?|Pets Cat|Pets Dog"),
    "many options": (
        ["ID|Ok?|Pets||||", "|Response|Cat|Dog|Eel|Fox|Hen"],
        [f"{row}|Eel|Fox|Hen" for row in PETS],
        "ID|Ok?|Pets Cat|Pets Dog|Pets Eel|Pets Fox|Pets Hen",
    ),
    "Qualtrics": (["End|Q1|Q2", "When|Rate\nus|Again?", IMPORT_IDS], SCORES, "End|Q1|Q2"),
    "no import ids": (["EndDate|Q1|Q2", "End Date|Rate us|Again?"], SCORES, "EndDate|Q1|Q2"),
    "units": (["day|rain|ok", "yyyy-mm-dd|mm|"], SCORES, "day|rain|ok"),
    "units tell apart": (["t|t", "C|F"], ["0|32", "10|50", "20|68"], "t C|t F"),
    "levels above text": (["a|a|b|b", "x|y|x|y"], WORDS, "a x|a y|b x|b y"),
}


@pytest.mark.parametrize("form", HEADERS)
@pytest.mark.parametrize("title", [[], ["Export", ""]])
@pytest.mark.parametrize("is_given", [False, True])
def test_extra_header_rows(form, title, is_given, read_rows):
    header, rows, names = HEADERS[form]
    with pytest.warns(UserWarning, match="is skipped|are joined"):
        table = read_rows(title + header + rows, header_row=len(title) + 1 if is_given else None)
    assert "|".join(table.columns) == names
    assert ["|".join(map(str, row)) for row in table.to_numpy()] == rows
    assert table.index[0] == len(title + header) + 1


def test_header_row_can_choose_the_questions_as_names(read_rows):
    with pytest.warns(UserWarning, match="Row 3 .* is skipped"):
        table = read_rows(["End|Q1|Q2", "When|Rate us|Again?", IMPORT_IDS, *SCORES], header_row=2)
    assert (table.columns.tolist(), len(table)) == (["When", "Rate us", "Again?"], 12)
    assert len(read_rows(HEADERS["options"][0] + PETS, header_row=0)) == 14


@pytest.mark.parametrize("write", ["to_csv", "to_excel"])
@pytest.mark.parametrize("index", [pd.RangeIndex(6), pd.Index(list("uvwxyz"), name="town")])
@pytest.mark.parametrize(
    "columns",
    [
        pd.MultiIndex.from_product([["h", "w"], ["min", "max"]]),
        pd.MultiIndex.from_product([["h", "w"], ["min", "max"]], names=["what", "how"]),
        pd.MultiIndex.from_product([["h", "w"], ["am", "pm"], ["min", "max"]]),
        pd.MultiIndex.from_product([["h", "w"], [2020, 2021]], names=[None, "year"]),
        pd.MultiIndex.from_tuples([("h", "min"), ("h", "max"), ("w", "max")]),
    ],
)
def test_the_column_levels_of_pandas_are_joined(columns, index, write, read):
    values = np.sin(np.arange(6 * len(columns))).reshape(6, -1).round(2)
    getattr(pd.DataFrame(values, index, columns), write)(file := io.BytesIO())
    with pytest.warns(UserWarning, match="are joined"):
        table = read(file.getvalue())
    assert table.columns[1:].tolist() == [" ".join(map(str, each)) for each in columns]
    assert index.name in (None, table.columns[0])
    np.testing.assert_array_equal(table.iloc[:, 1:].astype(float), values)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "lines",
    [
        ["colour|tree|size|sold", "teal|elm|tiny|maybe", *WORDS],
        ["colour|tree|size|sold", "|elm||", *WORDS],
        ["colour|tree|size|sold", "|Refused|Refused|Refused", *WORDS],
        ["colour|tree|size|sold", "colour|tree|tiny|maybe", *WORDS],
        ["colour|tree||sold", "teal|elm|tiny|maybe", *WORDS],
        ["colour|tree|size|", *WORDS],
        ["colour|kind|size|sold", "|Response|tiny|maybe", *WORDS],
        ["ID|Ok?|Cat|Dog", "|Maybe|Cat|Dog", *PETS],
        ["ID|Ok?|Pets|", "99|Response|Cat|Dog", *PETS],
        ["day|rain|ok", "|NA|", *SCORES],
        ["day|rain|ok", "|trace|Perhaps", *SCORES],
        ["day|rain|ok", "2024-05-09|trace|", *SCORES],
        ["day|rain|ok", "|trace|", "|dry|", *SCORES],
        ["day|rain|ok", "|-|", *SCORES, "2024-06-01|-|No"],
        ["|a|b", "x||", "y|1|2", "z|3|4"],
        ["|a|b", "w|900|800", "x||", "y|1|2", "z|3|4"],
        ["|a|b", "w|2020|2021", "x||", "y|1990|1991", "z|1992|1993"],
        ["price|share", "$1,200|5%", "3|4", "5|6"],
    ],
    ids=lambda lines: " ".join(lines[:2]),
)
def test_a_first_record_stays(lines, read_rows):
    assert read_rows(lines).index.tolist() == list(range(2, len(lines) + 1))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("title", ["Sales|||", "Exported|today||", "|Sales||"])
def test_a_title_is_not_a_level_of_names(title, read_rows):
    table = read_rows([title, "a|b|c|d", *["1|2|3|4"] * 5])
    assert (table.columns.tolist(), len(table)) == (list("abcd"), 5)
