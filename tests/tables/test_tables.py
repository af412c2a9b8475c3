"""A file as people save it gives the clean file's result, or an error that names the cause."""

import gzip
import io
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest

from nearkin import TableEncoder
from nearkin.tables import limits
from nearkin.tables.names import find_columns

HEADER = ["size", "price", "town", "label"]
ROWS = [
    ["1.5", "1200.25", "Zürich", "NA"],
    ["-2.25", "30", "Besançon", "007"],
    ["", "4500", "Zürich", "NA"],
    ["4", "7.5", "Köln \u2013 Süd", "007"],
    ["0.125", "12000", "Besançon", "7"],
]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
TYPED = FRAME.assign(size=pd.to_numeric(FRAME["size"]), price=pd.to_numeric(FRAME["price"]))
EXPECTED = np.array(
    [
        [1.5, 0, 1200.25, 0, 0, 1],
        [-2.25, 0, 30, 1, 0, 0],
        [0.8125, 1, 4500, 0, 0, 1],
        [4, 0, 7.5, 0, 1, 0],
        [0.125, 0, 12000, 1, 0, 0],
    ]
)


def text(rows=(HEADER, *ROWS), between=",", end="\n", cell=str):
    return "".join(between.join(map(cell, row)) + end for row in rows)


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


CLEAN = text()
FORMS = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": text(between="\t", end="\r\n").encode("utf-16"),
    "UTF-16 BE": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": text(between="\t"),
    "semicolons": text(between=";"),
    "decimal commas": text(between=";").replace(".", ","),
    "quoted decimal commas": text(cell='"{}"'.format).replace(".", ","),
    "thousands": text(between=";")
    .replace(".", ",")
    .replace("1200,", "1.200,")
    .replace("12000", "12.000"),
    "currency": CLEAN.replace("1200.25", '"$1,200.25"').replace("-2.25", "(2.25)"),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n   \n"),
    "title": "Survey of towns, 2024\n\n" + CLEAN,
    "padded title": "Survey,,,\nExported,today,,\n,,,\n" + CLEAN,
    "sep line": "sep=;\n" + text(between=";"),
    "spaces": text(cell=" {} ".format),
    "spaces before quotes": text(between=", ", cell='"{}"'.format),
    "trailing delimiter": text(end=",\n"),
    "NA for a number": CLEAN.replace("\n,4500", "\nN/A,4500"),
    "upper-case header": text([[name.upper() for name in HEADER], *ROWS]),
    "units": CLEAN.replace("\n", "\nm2,EUR,,\n", 1),
    "dashes for units": CLEAN.replace("\n", "\n-,-,,\n", 1),
    "double colons": text(between="::"),
    "JSON Lines": TYPED.to_json(orient="records", lines=True),
    "JSON": TYPED.to_json(orient="records", indent=2),
    "saved index": FRAME.to_csv(),
    "Parquet": written(TYPED.to_parquet),
    "xlsx": written(lambda file: TYPED.to_excel(file, index=False, startrow=2, startcol=1)),
    "npz": written(
        lambda file: np.savez(file, **{k: np.array(v.tolist()) for k, v in TYPED.items()})
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form, read):
    frame = read(FORMS[form])
    assert frame.pop(*find_columns(["label"], frame.columns)).tolist() == FRAME["label"].tolist()
    np.testing.assert_array_equal(TableEncoder().fit_transform(frame), EXPECTED)
    trained_on_clean = TableEncoder().fit(FRAME.drop(columns="label"))
    np.testing.assert_array_equal(trained_on_clean.transform(frame), EXPECTED)


@pytest.mark.parametrize("block", [1 << 20, 64])
@pytest.mark.parametrize(
    "total", [":,,17737.75,,", " (5 towns),3.375,17737.75,,", ",,17737.75,,\nMean,,3547.55,,"]
)
def test_a_last_row_of_totals_is_skipped(total, block, read, monkeypatch):
    monkeypatch.setattr("nearkin.tables.read.delimited.LONGEST_LINE", block)
    named = text([[f"n{i}", *row] for i, row in enumerate([HEADER, *ROWS])])
    with pytest.warns(UserWarning, match="Row 7 holds totals"):
        assert len(read(f"{named}Total{total}\n")) == 5


def test_a_row_that_is_only_called_total_stays(read):
    assert read("firm,size,listed\nShell,40,0\nBP,25,1\nTotal,30,1\n")["firm"].iloc[-1] == "Total"


def test_a_spreadsheet_error_reads_as_in_a_csv_export(read):
    frame = pd.DataFrame({"a": [1, "#N/A", 2, "#DIV/0!", 3], "b": ['x t="e"'] * 5})
    table = read(written(lambda file: frame.to_excel(file, index=False)))
    assert table.astype(str).to_dict("list") == read(frame.to_csv(index=False)).to_dict("list")
    with pytest.raises(ValueError, match="Row 5, column 'a': '#DIV/0!'"):
        TableEncoder().fit(table)


def test_the_margin_of_a_sheet_is_not_an_id(read):
    assert TableEncoder().fit(read(FORMS["xlsx"])).columns_[0].note == "empty"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_threads_read_what_one_pass_reads(pack, read, monkeypatch):
    content = (FORMS["title"] + '1,2,"a\nb",c\n\n' + text(ROWS * 9)).encode()
    expected = read(content)
    monkeypatch.setattr("nearkin.tables.read.delimited.LONGEST_LINE", 128)
    pd.testing.assert_frame_equal(read(pack(content)), expected)
    with pytest.raises(ValueError, match="Row 56 has 2 cells"):
        read(pack(content + b"1,2\n"))


def test_doses_can_name_columns(read):
    assert read("name,group,0.5,1.0\n" + "p,a,3,4\nq,b,5,6\n" * 3).columns[-1] == "1.0"


def test_npy(read):
    frame = read(written(lambda file: np.save(file, EXPECTED)))
    np.testing.assert_array_equal(TableEncoder().fit_transform(frame), EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding, read):
    content = "a,b\n" + "x,abcdefghijklmnopqrstuvwxyz\n" * 50_000 + "é,é\n" * 300_000
    assert read(content.encode(encoding))["a"].iloc[-1] == "é"


def test_a_stray_nul_stays_in_its_cell(read):
    assert read("a;b\nx\0y;1\nz;2\n")["a"].tolist() == ["x\0y", "z"]


def test_rows_keep_their_numbers_in_the_file(read):
    assert read("title\n\na,b\n1,2\n\n  \n3,4\n").index.tolist() == [4, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b", "no rows"),
        ("Title\n\na,b\n\n", "no rows"),
        ("a,a\n1,2\n", "2 columns are called 'a'"),
        ("a,b\n1,2\n1,2\n\n1,2,3\n", "Row 5 has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "Row 3 opens a quote"),
        ("5.1,3.5,x\n4.9,3.0,y\n", "header_row=0"),
        ("Ann,Oslo,red,5.25\nBo,Bergen,blue,4\n", "header_row=0"),
        ("a,b\n1,2\n3,4\n1O,5\n", r"Row 4, column 'a': '1O'"),
        ("a,b\n1,2\n3,4\ninf,5\n", r"Row 4, column 'a': 'inf'"),
        ('a,b\n"1,250",2\n"3,500",4\n', 'decimal="."'),
        ("a;b\n1.250;2\n980;4\n", 'decimal="."'),
        (CLEAN.encode("utf-16-le"), "encoding="),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (FORMS["Parquet"][:-9], "cut short"),
        (FORMS["xlsx"][:-99], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_unclear_files_name_the_cause(content, message, read):
    with pytest.raises(ValueError, match=message):
        TableEncoder().fit(read(content))


def test_options_settle_them(read):
    def first(content, **options):
        return TableEncoder().fit_transform(read(content, **options))[0, 0]

    assert first('a,b\n"1,250",2\n"3,500",4\n', decimal=",") == 1.25
    assert first('a,b\n"1,250",2\n"3,500",4\n', decimal=".") == 1250
    assert first("a;b\n1.250;2,5\n980;4\n") == 1250  # as the other column shows
    assert first("5.1,3.5\n4.9,3.0\n", header_row=0) == 5.1
    assert read("город,b\nОмск,1\n".encode("cp1251"), encoding="cp1251").columns[0] == "город"  # noqa: RUF001


def test_two_sheets_need_a_choice(read):
    file = io.BytesIO()
    with pd.ExcelWriter(file) as book:
        FRAME.to_excel(book, sheet_name="old")
        FRAME[:3].to_excel(book, sheet_name="new")
    with pytest.raises(ValueError, match=r"'old', 'new'.*sheet="):
        read(file.getvalue())
    assert len(read(file.getvalue(), sheet="new")) == 3


def test_limits(read, monkeypatch):
    with pytest.raises(ValueError, match="100,001 columns"):
        read(
            ",".join(f"c{i}" for i in range(100_001)) + "\n" + "1," * 100_000 + "1\n", delimiter=","
        )
    with pytest.raises(ValueError, match="line is longer"):
        read(gzip.compress(b"x" * (18 << 20), 1))
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as book:
        book.writestr(
            "xl/worksheets/sheet1.xml",
            '<dimension ref="A1:XFD1048576"/><c r="XFD1048576"><v>1</v></c>',
        )
    with pytest.raises(ValueError, match="cells in a sheet"):
        read(file.getvalue())
    monkeypatch.setattr(limits, "_ALWAYS_UNPACKED", 1 << 20)
    with pytest.raises(ValueError, match="unpacks to more"):
        read(gzip.compress(b"0,0\n" * (1 << 20)))


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_an_accent_is_one_character_however_it_was_saved(form, read):
    table = read(unicodedata.normalize(form, "drink,n\ncafé,1\nthé,2\ncafé,4\n"))
    assert TableEncoder().fit(table).columns_[0].encoder.categories == ("caf\u00e9", "th\u00e9")
