"""Encodings, files without a header, workbooks, and the formats of other tools."""

import datetime
import gzip
import io
import re
import warnings
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from sklearn.datasets import dump_svmlight_file

from nearkin import TableEncoder

X = np.sin(np.arange(24.0)).reshape(12, 2).round(2)
KINDS = ["p", "q"] * 6
LINES = [f"{a},{b},{kind}" for (a, b), kind in zip(X, KINDS, strict=True)]


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def book_of(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Москва", "Омск", "хлеб"]),
        ("cp1250", ["Łódź", "Gdańsk", "Wrocław"]),
        ("cp1250", ["Plzeň", "České Budějovice", "Třebíč"]),
        ("shift_jis", ["東京", "大阪", "りんご"]),
        ("gbk", ["北京", "上海", "苹果"]),
        ("cp1252", ["Besançon", "Orléans", "Genève"]),
        ("cp1252", ["São Paulo", "Malmö", "Tromsø"]),
        ("cp1252", ["5 €", "20°C", "“so”"]),
    ],
)
def test_an_encoding_is_guessed_and_named(encoding, words, read):
    content = "n,word\n" + "".join(f"{i},{word}\n" for i, word in enumerate(words * 9))
    with pytest.warns(UserWarning, match=r"is read as \w+.*encoding="):
        assert read(content.encode(encoding))["word"].tolist() == words * 9


@pytest.mark.filterwarnings("ignore:The text is not Unicode")
def test_pounds_are_amounts_whichever_encoding_is_guessed(read):
    content = "price,kind\n" + "".join(f"£{i}.50,a\n" for i in range(30))
    features = TableEncoder().fit_transform(read(content.encode("cp1252")))
    assert features[:, 0].tolist() == [i + 0.5 for i in range(30)]


@pytest.mark.parametrize("closing", ['Pizza 12"', "tea", '"jam"'])
@pytest.mark.parametrize("last", [12, 60])
@pytest.mark.parametrize("form", ["u{0},{1},1", "u{0},1,{1}"])
def test_a_stray_quote_is_named(form, last, closing, read):
    items = {10: '"Big Box', last: closing}
    rows = [form.format(i, items.get(i, "tea")) for i in range(99)]
    with pytest.raises(ValueError, match=r"Row 12 (opens a quote|has 2 cells)"):
        read("\n".join(["user,a,b", *rows]))


@pytest.mark.parametrize("cell", ["Hi, there\nthanks", "a\nb\n\nc", "Flat 2\r\n1 Elm St, Leeds"])
def test_text_of_several_lines_is_read(cell, read):
    table = pd.DataFrame({"text": [cell, '12" wide'] + ["no"] * 30, "n": "1"})
    assert read(table.to_csv(index=False))["text"].tolist() == table["text"].tolist()


@pytest.mark.parametrize(
    "rows",
    [
        LINES,
        [f"{'red' if i % 2 else 'blue'},{'oak' if i % 3 else 'ash'},big" for i in range(12)],
        [f"red,0,0,{i % 3}" for i in range(6)] + [f"blue,1,{i},0" for i in range(6)],
        ["1,2,3,yes"] + [f"{i % 5},0,{i % 4},{'no' if i % 2 else 'yes'}" for i in range(11)],
        [f"u{i},item{i * 5}" for i in range(12)],
    ],
)
@pytest.mark.parametrize("between", [",", "   ", "::"])
def test_a_file_without_a_header_keeps_its_first_row(rows, between, read):
    options = {"delimiter": " "} if between.isspace() and rows[0][0] in "bru" else {}
    with pytest.warns(UserWarning, match="without a header.*header_row=1"):
        table = read("\n".join(rows).replace(",", between), **options)
    assert [",".join(row) for row in table.to_numpy()] == rows
    assert table.index.tolist() == list(range(1, 13))


@pytest.mark.parametrize(
    "content",
    [
        "text,spam\n" + "hello,ham\nbuy,spam\n" * 4,
        "0,1,2\n" + "0,1,2\n2,0,1\n1,2,0\n" * 3,
        "colour,size\nred,big\nblue,small\nred,big\n" * 3,
        "town,1990,2000,2022\n"
        + "".join(f"T{c},{i}500,900,{i}200\n" for i, c in enumerate("abcde")),
        "code,2022,2021\n" + "".join(f"{c},{i}500,{i}200\n" for i, c in enumerate("abcde")),
        "item1,item2,item3\n" + "item34,item1,item7\nitem2,item9,item3\n" * 3,
        "x1,x2\n" + "3,4\n5,6\n" * 4,
    ],
)
def test_a_header_that_recurs_below_is_still_one(content, read):
    assert ",".join(read(content).columns) == content.partition("\n")[0]


def test_aligned_columns(read):
    content = ' a     b   "the kind"\n' + "".join(f"  {x.replace(',', '    ')}\n\n" for x in LINES)
    assert read(content).columns.tolist() == ["a", "b", "the kind"]
    np.testing.assert_array_equal(TableEncoder().fit_transform(read(content))[:, :2], X)
    for row in ("1 2", "1 2 p 4"):
        with pytest.raises(ValueError, match=r"Row 98 has [24] cells, not 3"):
            read(content + "1 2 p\n" * 72 + row)
    assert read("product name\nPhone 8\nPhone 9\n").shape == (2, 1)


def test_a_first_record_with_gaps_is_no_row_of_units(read):
    assert len(read("name,a,b\nAnn,pending,n.d.\n" + "Bo,1,2\n" * 5)) == 6


def test_arff(read):
    head = "% about\n" * 70 + "@RELATION r\n@attribute a real\n@attribute b numeric\n"
    content = f"{head}@attribute kind {{1,2}}\n@data\n" + "\n".join([*LINES, "?,1,?"])
    table = read(content.replace(",p", ",1").replace(",q", ",2"))
    np.testing.assert_array_equal(table[["a", "b"]], [*X, [np.nan, 1]])
    assert TableEncoder().fit(table).columns_[2].feature_names == ["kind=", "kind=1", "kind=2"]


ARFF = """@relation visits
@attribute 'home town' {Köln, 'São Paulo, SP', "L'Aquila", 'it\\'s', '?'}
@attribute seen date
@attribute born DATE "dd MMM yyyy 'at' HH:mm"
@attribute note string
@attribute	n	integer
@data
Köln,2024-03-01T10:30:00,?,plain,1
% a comment
'São Paulo, SP', ?, '02 Jan 1990 at 06:15', "a, b", 2
"L'Aquila",2024-03-02,?,'',?
'it\\'s'	?	?	'1\\n2'	4
'?',?,?,?,5
"""


def test_arff_with_accents_quotes_dates_and_strings(read):
    table = read(ARFF)
    assert table["home town"].tolist() == ["Köln", "São Paulo, SP", "L'Aquila", "it's", "?"]
    assert table["seen"].dropna().dt.strftime("%d %H:%M").tolist() == ["01 10:30", "02 00:00"]
    assert table["born"].dropna().tolist() == [pd.Timestamp("1990-01-02 06:15")]
    assert table["note"].tolist() == ["plain", "a, b", "", "1\n2", ""]
    np.testing.assert_array_equal(table["n"], [1, 2, np.nan, 4, 5])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Köln,?,?", "line 14 has 3 values, not 5"),
        ("{0 Köln}", "line 14 is a sparse row"),
        ("Bonn,?,?,x,1", "'home town': 'Bonn' is not one of its declared values"),
        ("Köln,?,?,x,many", "attribute 'n'.*many"),
        ("Köln,today,?,x,1", "attribute 'seen'.*today"),
    ],
)
def test_a_faulty_arff_row_is_named(row, message, read):
    with pytest.raises(ValueError, match=f"looks like ARFF.*{message}"):
        read(ARFF + row)


@pytest.mark.parametrize("start", [" ", "\t", "\n ", "# about\n\n  "])
def test_libsvm_may_start_with_spaces(start, read):
    table = read(f"{start}1 1:0.5 3:2\n -1 1:1.5\n")
    assert table.to_dict("list") == {"label": [1, -1], "x_1": [0.5, 1.5], "x_3": [2, 0]}


@pytest.mark.parametrize("between", "\t;|")
@pytest.mark.parametrize(
    "cell", ["[0.1, 0.2]", "[1,2,3,4,5,6]", "(1.5, 2, 3)", "['a', 'b']", "1,2,3"]
)
@pytest.mark.parametrize("title", ["", "Vectors\n\n"])
def test_lists_in_cells_are_not_cut(between, cell, title, read):
    rows = [["name", "vector"], *([f"n{i}", cell] for i in range(30))]
    table = read(title + "".join(between.join(row) + "\n" for row in rows))
    assert [table.columns.tolist(), *table.to_numpy().tolist()] == rows


def test_lists_of_any_length_and_without_a_header_are_not_cut(read):
    lists = [str(list(range(2 + i % 5))) for i in range(20)]
    assert read("n\tv\n" + "".join(f"1\t{each}\n" for each in lists))["v"].tolist() == lists
    content = "".join(f"{i}\t[0.{i}, 0.2, 0.3]\n" for i in range(20))
    assert read(content, header_row=0).shape == (20, 2)


def test_quoted_lists_in_a_csv_file_stay_whole(read):
    assert read("n,v\n" + '1,"[1;2;3]"\n' * 9)["v"].tolist() == ["[1;2;3]"] * 9


def test_a_short_row_does_not_change_the_delimiter(read):
    with pytest.raises(ValueError, match="Row 5 has 2 cells, not 3"):
        read("a,b,tags\n" + "1,2,x|y\n" * 3 + "1,x|y\n" + "1,2,x|y\n" * 3)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("labels", [None, ["x", "y", "z"]])
def test_the_json_layouts_of_pandas(orient, indent, labels, read):
    columns = {"code": ["007", "NA", "7"], "size": [1.5, 2.0, 3.0], "data": [3, 1, 2]}
    table = read(pd.DataFrame(columns, labels).to_json(orient=orient, indent=indent))
    assert table.iloc[:, -3:].to_dict("list") == columns
    assert table.index.tolist() == [1, 2, 3]
    if labels:
        assert table.iloc[:, 0].tolist() == labels
    assert TableEncoder(drop=["code", "data"]).fit_transform(table).shape == (3, 1)


def test_one_json_record_is_one_row(read):
    assert read('{"a": 1, "tags": {"x": 1}, "data": [1, 2]}').shape == (1, 3)
    assert read('{"a": {"x": 1, "y": 2}}\n{"a": {"x": 3, "y": 4}}').shape == (2, 1)


def test_formulas_without_saved_results_are_named(read):
    book = book_of([["net", "gross", "kind"], *([i, f"=A{i}*1.2", "p"] for i in range(2, 9))])
    book.create_sheet("plain", 0).append(["a", "b"])
    book["plain"].append([1, None])
    with pytest.warns(UserWarning, match="formulas in 'gross' have no saved results.*Excel"):
        assert read(saved(book.save))["net"].tolist() == list(range(2, 9))
    with warnings.catch_warnings(action="error"):
        read(saved(book.save), sheet="plain")


@pytest.mark.filterwarnings("error::UserWarning")
def test_formulas_with_saved_results_are_values(read):
    cells = b'<c r="A2"><f>1+1</f><v>2</v></c><c r="B2" t="str"><f>""</f><v></v></c>'
    with (
        zipfile.ZipFile(io.BytesIO(saved(book_of([["a", "b"], [0, 0]]).save))) as book,
        zipfile.ZipFile(file := io.BytesIO(), "w") as computed,
    ):
        for name in book.namelist():
            computed.writestr(name, re.sub(rb'<c r="A2".*</c>', cells, book.read(name)))
    assert read(file.getvalue())["a"].tolist() == [2]


def test_libsvm(read):
    table = read(gzip.compress(saved(lambda f: dump_svmlight_file(X + 2, [-1, 1] * 6, f))))
    np.testing.assert_allclose(table, np.column_stack([[-1, 1] * 6, X + 2]))
    encoder = TableEncoder(drop=["label"]).fit(table)
    assert encoder.transform(read("1 1:2.5 7:1\n")).tolist() == [[0, 2.5]]


def test_json_lines_keep_their_types(read):
    table = read('{"code":"007","n":1.125,"tags":{"a":1}}\n\n{"code":7,"n":"2,5"}\n')
    assert table["code"].tolist() == ["007", 7]
    with pytest.warns(UserWarning, match="'tags': left out"):
        assert TableEncoder(drop=["code"]).fit_transform(table).tolist() == [[1.125], [2.5]]
    assert read('{"id":1234567890123456789}\n{"id":null}\n{}')["id"].iloc[0] == 1234567890123456789
    with pytest.raises(ValueError, match="looks like JSON"):
        read('{"a":1}\n{"a":\n')


def test_typed_cells_are_not_parsed_again(read):
    rows = [[1.125, "0,5", 1.125], [2.125, "1,5", "3,5"]]
    sheet = read(saved(book_of([["dose", "price", "both"], *rows]).save))
    assert TableEncoder().fit_transform(sheet).tolist() == [[1.125, 0.5, 1.125], [2.125, 1.5, 3.5]]
    decimals = pa.table({"dose": [Decimal("1.125"), Decimal("2.125")], "price": ["0,5", "1,5"]})
    table = read(saved(lambda file: pq.write_table(decimals, file)))
    assert TableEncoder().fit_transform(table).tolist() == [[1.125, 0.5], [2.125, 1.5]]


def test_a_sheet_gives_typed_columns(read):
    day, moment = datetime.date(2024, 2, 1), datetime.datetime(2024, 2, 1, 6)
    rows = [list("abcde"), [7, 1.5, True, day, "007"], [None, 2, None, moment, None]]
    table = read(saved(book_of(rows).save))
    assert [dtype.kind for dtype in table.dtypes] == list("ifbMO")
    assert table["d"].dt.hour.tolist() == [0, 6]


def test_merged_cells_hold_in_each_row(read):
    book = book_of([["Sales"], ["region", "n"], ["North", 1], [None, 2], [None, 3], ["South", 4]])
    book.active.merge_cells("A1:B1")
    book.active.merge_cells("A3:A5")
    assert read(saved(book.save))["region"].tolist() == ["North"] * 3 + ["South"]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_far_formatting_and_hidden_sheets_do_not_matter(state, read):
    book = book_of([["a", "b"], *X.tolist()])
    other = book.copy_worksheet(book.active)
    other.sheet_state, other["A1"] = state, "lookup"
    book.active["XFD50000"].number_format = "0.00"
    np.testing.assert_array_equal(read(saved(book.save))[["a", "b"]], X)
    assert read(saved(book.save), sheet=other.title).columns[0] == "lookup"


def test_xls(read):
    sheet = (book := xlwt.Workbook()).add_sheet("rows")
    for (i, j), cell in np.ndenumerate(np.array([["a", "b"], *X.tolist()], object)):
        sheet.write(i, j, cell)
    np.testing.assert_array_equal(read(saved(book.save))[["a", "b"]], X)


def test_a_named_index_of_consecutive_ids_is_kept(read):
    table = pd.DataFrame(X, pd.RangeIndex(100, 112, name="customer"), ["a", "b"])
    assert read(saved(table.to_parquet))["customer"].tolist() == table.index.tolist()
    assert read(saved(table.reset_index(drop=True).to_parquet)).columns.tolist() == ["a", "b"]


def test_a_boolean_is_the_same_in_every_form(read):
    table = pd.DataFrame({"ok": [True, False, True, True], "n": [1.5, 2, 3, 4]})
    encoder = TableEncoder().fit(read(saved(table.to_parquet)))
    with_gap = table.assign(ok=[True, False, None, True])
    forms = [saved(with_gap.to_parquet), with_gap.to_csv(), "ok,n\nYES,1.5\n0,2\nNA,3\ny,4\n"]
    for form in forms:
        with pytest.warns(UserWarning, match="1 of 4 rows are neither"):
            assert encoder.transform(read(form))[:, 0].tolist() == [1, 0, 0.75, 1]


def test_a_wide_file_is_read_as_a_narrow_one(read, monkeypatch):
    content = "a,b,c,d\n 1,x,,4\n,,,\n5, y ,7,8\n"
    expected = read(content)
    monkeypatch.setattr("nearkin.tables.read.table._WIDE", 1)
    pd.testing.assert_frame_equal(read(content), expected, check_dtype=False)
