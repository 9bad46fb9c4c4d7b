import csv
import io
import json
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest

from saved_engine import limits
from saved_engine.data import concat, read_data, table_columns
from saved_engine.data.schema import Column
from saved_engine.data.tables import read_table, to_csv
from saved_engine.data.text_files import decode
from saved_engine.errors import InputError

HEADER = ["text", "label"]
ROWS = [
    ["A café by the lake, in Zürich", "NA"],
    ['He said "no"; then he left', "01"],
    ["two lines\nin one cell", "NA"],
    ["plain words", "big cat"],
]


def delimited(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


CLEAN = delimited([HEADER, *ROWS])
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
SAVED_AS = {
    "clean.csv": CLEAN,
    "UPPER.CSV": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.txt": delimited([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "semicolons.csv": delimited([HEADER, *ROWS], delimiter=";"),
    "hint.csv": "sep=|\n" + delimited([HEADER, *ROWS], delimiter="|"),
    "tabs.tsv": delimited([HEADER, *ROWS], delimiter="\t"),
    "case.csv": delimited([[" Text ", "LABEL"], *ROWS]),
    "names.csv": delimited([["Review", "Category"], *ROWS]),
    "any_name.csv": delimited([["Satz", "label"], *ROWS]),
    "gaps.csv": delimited([[], HEADER, ROWS[0], ["", ""], [" "], *ROWS[1:], []]),
    "title.csv": delimited([["My data"], ["Exported", "Monday"], [], HEADER, *ROWS], delimiter=";"),
    "index.csv": pd.DataFrame(RECORDS).to_csv(),
    "trailing.csv": delimited([HEADER, *([*row, ""] for row in ROWS)]),
    "joined.csv": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "padded.csv": delimited([HEADER, *([text, f" {label} "] for text, label in ROWS)]),
    "pasted.csv": CLEAN.replace("é by", "e\u0301\u00a0by"),
    "total.csv": CLEAN + ",Total\n",
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "list.json": json.dumps(RECORDS, indent=1),
    "table.parquet": pd.DataFrame(RECORDS, index=[9, 4, 7, 1]).to_parquet(),
    "book.xlsx": workbook([["Notes"]] * 9, [["Title"], [], *([None, *r] for r in [HEADER, *ROWS])]),
}


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(write, name):
    data = read_data(write(SAVED_AS[name], name))
    assert data.rows[HEADER].to_numpy().tolist() == ROWS
    assert data.rows["row"].tolist() == [0, 1, 2, 3]
    assert data.counts() == {"01": 1, "NA": 2, "big cat": 1}


@pytest.mark.parametrize("delimiter", ",;\t")
def test_random_sentences_survive_any_delimiter(delimiter):
    rng = random.Random(0)
    for _ in range(40):
        rows = [
            ["w" + "".join(rng.choices("ab ,;|\t\"'\n", k=12)) + "w", rng.choice("xyz")]
            for _ in range(rng.randint(1, 6))
        ]
        text = delimited([HEADER, *rows], delimiter=delimiter)
        assert read_table(text.encode(), "t.csv").to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("text\n👨\u200d🎨 €5\n", "utf-8"),
        ("text\nuse charset=gbk in a café\n", "utf-8"),
        ("text,label\nIt’s a “great” film at the café,pos\nI didn’t like it,neg\n", "utf-16"),
        ("length,width,label\n1.5,3,0\n−2.25,4000,1\n1234.5,5,0\n0.125,6,1\n", "utf-8"),
    ],
)
def test_short_files_are_not_garbled(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_unquoted_tsv_keeps_its_quotation_marks():
    table = read_table(b'sentence\tlabel\n"Well" he said\t1\n"open\t0\n', "t.tsv")
    assert table["sentence"].tolist() == ['"Well" he said', '"open']


def test_half_an_emoji_in_json_is_replaced():
    assert read_table(rb'{"text": "cut \ud83d"}', "t.jsonl")["text"].tolist() == ["cut ?"]


def test_skipped_rows_are_counted_and_keep_their_numbers(write):
    data = read_data(write("text,label\na,x\n,x\nb,\n\nc,y\n"))
    assert data.rows["row"].tolist() == [0, 3]
    assert data.skipped == {"no text": 1, "no label": 1}


def test_columns_can_be_chosen_below_a_title(write):
    path = write("Report,May\nA,Kind,Words\nq,x,one\nr,y,two\n")
    assert table_columns(path) == ["A", "Kind", "Words"]
    data = read_data(path, text_column="words", label_column="Kind")
    assert data.rows[HEADER].to_numpy().tolist() == [["one", "x"], ["two", "y"]]


def test_a_header_may_leave_columns_unnamed():
    table = read_table(b",a,b\n0,1,2\n1,3,4\n", "t.csv")
    assert list(table.columns) == ["Unnamed: 1", "a", "b"]
    table = read_table(b"p,q,r,\n0,1,2,3\n1,3,4,5\n", "t.csv")
    assert list(table.columns) == ["p", "q", "r", "Unnamed: 4"]


def test_predicting_needs_no_label_and_one_row(write):
    data = read_data(write('Text\n"one, two"\n'), labelled=False)
    assert data.rows[HEADER].to_numpy().tolist() == [["one, two", ""]]
    assert data.classes == ()


def test_a_sentence_is_never_lost_as_a_header(write):
    data = read_data(write("text\na, b\nc, d\ne, f\n"), labelled=False)
    assert data.rows["text"].tolist() == ["a, b", "c, d", "e, f"]
    with pytest.raises(InputError, match="in a header row"):
        read_data(write("first sentence\nsecond sentence\n"), labelled=False)


def test_whole_number_labels_sort_as_numbers(write):
    frame = pd.DataFrame({"text": list("abcd"), "label": [10, 2, None, 2]})
    for source in (frame, write(frame.to_csv(index=False))):
        assert read_data(source).counts() == {"2": 2, "10": 1}


@pytest.mark.parametrize(
    "text",
    [
        "a,b,label\n+1.5,-2.,x\n0.125,3e2,y\n7,n/a,y\n",
        "id;a;b;Class\n1;1,5;-2;x\n2;0,125;300;y\n3;7;;y\n",
    ],
)
def test_numbers_are_vectors(write, text):
    data = read_data(write(text))
    assert (data.kind, data.features, data.items.dtype) == ("vector", ("a", "b"), np.float32)
    np.testing.assert_equal(data.items, [[1.5, -2], [0.125, 300], [7, np.nan]])


def test_vector_columns_are_matched_by_name(write):
    first = read_data(write("x,y,label\n1.5,2.5,a\n3,4,b\n"))
    swapped = read_data(write("y,x\n2.5,1.5\n"), labelled=False)
    assert concat(first, swapped).items[2].tolist() == [1.5, 2.5]
    with pytest.raises(InputError, match="lacks the input columns 'z"):
        swapped.with_columns((Column("x"), Column("z")))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "no rows"),
        ("t.csv", "text,label\n", "no rows"),
        ("t.csv", "text,kind\na,x\nb,y\n", "no column named 'label'.*'text', 'kind'"),
        ("t.csv", "a,b,label\nq,r,x\ns,t,y\n", "--text-column 'a'"),
        ("t.csv", "text,class,category\na,x,p\nb,y,q\n", "could each be the label"),
        ("t.csv", "text,label\na,x\nb,x\n", "only one class, 'x'"),
        ("t.csv", "text,label\na,x\nb, c,y\nd,y\n", "Line 3 .* 3 cells"),
        ("t.csv", 'text,label\na,x\n"b,y\nc,x\n', "Line 3 .* quotes"),
        ("t.csv", "a,b,label\n1,4O,x\n2,3,y\n3,3,y\n", "row 1 .* '4O' under 'b'"),
        ("t.csv", "text,label\nżółć,a\nb,c\n".encode("cp1250"), "--encoding"),
        ("t.jsonl", '{"text": "a"}\n{"text": \n', "Line 2 .* not valid JSON"),
        ("t.jsonl", '{"text": "a", "label": ["x", "y"]}', "are lists"),
        ("t.parquet", "text,label", "damaged"),
        ("t.xlsx", "text,label", "damaged"),
        ("t.csv.gz", "text,label", "damaged"),
    ],
)
def test_a_bad_table_names_the_cause(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_data(write(content, name))


def test_a_missing_file_or_column_is_named(write, tmp_path):
    with pytest.raises(InputError, match=r"no file or folder .*nothing\.csv"):
        read_data(tmp_path / "nothing.csv")
    with pytest.raises(InputError, match="no column 'topic'"):
        read_data(write(CLEAN), label_column="topic")


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_CLASSES", "MAX_UPLOAD_BYTES"])
@pytest.mark.parametrize("name", ["clean.csv", "lines.jsonl", "table.parquet", "book.xlsx"])
def test_limits_are_enforced(write, monkeypatch, limit, name):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="limit"):
        read_data(write(SAVED_AS[name], name))


def test_written_cells_cannot_run_as_formulas():
    texts = ["=1+1", " @SUM(A1)", "-2+3", "+cmd", "a\r=1", "-1", "fine"]
    frame = pd.DataFrame({"=name": pd.Categorical(texts), "margin": -0.5})
    header, *rows = csv.reader(io.StringIO(to_csv(frame), newline=""))
    assert header == ["'=name", "margin"]
    expected = ["'=1+1", "' @SUM(A1)", "'-2+3", "'+cmd", "a\n=1", "-1", "fine"]
    assert rows == [[text, "-0.5"] for text in expected]
    assert frame["=name"].tolist() == texts
