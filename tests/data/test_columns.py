"""Real tables: their numbers, encodings and roles. Each gives the right value, or names a flag."""

import numpy as np
import pandas as pd
import pytest

from saved_engine import InputError, limits
from saved_engine.cli import main
from saved_engine.data import columns, read_data
from saved_engine.data.options import Reading
from saved_engine.data.schema import FIRST_DAY
from saved_engine.data.tables import read_cells

ROWS = 60
RNG = np.random.default_rng(0)
MEASURES = pd.DataFrame(RNG.normal(size=(ROWS, 3)).round(2), columns=["x", "y", "z"])
TWO, THREE = ["a", "b"] * (ROWS // 2), [1, 2, 3] * (ROWS // 3)
SENTENCES = [f"this is sentence number {at} of the table" for at in range(ROWS)]


@pytest.fixture
def prices(tmp_path):
    def read(cells, separator=",", **options):
        table = pd.DataFrame({"price": np.resize(cells, ROWS), "count": THREE, "label": TWO})
        table.to_csv(tmp_path / "t.csv", sep=separator, index=False)
        return read_data(tmp_path / "t.csv", **options).items[: len(cells), 0]

    return read


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["45,773.50", "950.25"], {}, [45773.5, 950.25]),
        (["45.773,50", "950,25"], {}, [45773.5, 950.25]),
        (["45 773", "45\u202f773", "1'200", "7"], {}, [45773, 45773, 1200, 7]),
        (["950", "1,200", "12,500"], {}, [950, 1200, 12500]),
        (["1.200", "12.500", "0.125"], {}, [1.2, 12.5, 0.125]),
        (["950", "1.200", "1.200.000"], {}, [950, 1200, 1_200_000]),
        (["950", "1.200"], {"decimal": ","}, [950, 1200]),
        (["950", "1.200"], {"decimal": "."}, [950, 1.2]),
        (["$12.50", "-$3.00", "($1,000.00)"], {}, [12.5, -3, -1000]),
        (["12,50 €", "3,00 €"], {"separator": ";"}, [12.5, 3]),
        (["12.50-", "3.25"], {}, [-12.5, 3.25]),
        (["12.5\0", "3"], {}, [12.5, 3]),
        (["45%", "2.5 %", "0"], {}, [0.45, 0.025, 0]),
        (["yes", "No", "", "n/a"], {}, [1, 0, np.nan, np.nan]),
    ],
)
def test_numbers_are_read_as_they_are_meant(prices, cells, options, expected):
    np.testing.assert_allclose(prices(cells, **options), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["950", "1.200", "12.500"], ";", "'1.200' under 'price'.*--decimal"),
        (["950", "1.200", "12.500"], ",", "'1.200' under 'price'.*--decimal"),
        (["950", "1,200", "12,500"], ";", "'1,200' under 'price'.*--decimal"),
        (["950", "1,200"] * 29 + ["1,20"], ",", "row 59 .* '1,20' under 'price'"),
        (["$5", "$6", "€7"], ",", "'€7' under 'price'"),
        ([f"USD {at}.50" for at in range(ROWS)], ",", "'USD 0.50' under 'price'"),
        (["45%", "50%", "45"], ",", "'45' under 'price'"),
        (["01/02/2024", "03/04/2024"], ",", "--date-order"),
        (["male", "Male", "female"], ",", "differ only in spelling"),
    ],
)
def test_what_could_mean_two_things_is_refused(prices, cells, separator, message):
    with pytest.raises(InputError, match=message):
        prices(cells, separator)


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        (["2024-02-01", "2024-03-13"], None),
        (["01/02/2024", "13/03/2024"], None),
        (["2/1/2024", "3/13/2024"], None),
        (["1 Feb 2024", "Mar 13, 2024"], None),
        (["01.02.2024"], "dmy"),
        (["02/01/2024"], "mdy"),
    ],
)
def test_dates_are_days(prices, cells, order):
    expected = (pd.to_datetime(["2024-02-01", "2024-03-13"]) - FIRST_DAY).days[: len(cells)]
    assert prices(cells, date_order=order).tolist() == expected.tolist()


REVIEWS = {
    "cp1251": ("очень хороший фильм, советую всем", "хорошо", "совсем плохой фильм", "плохо"),
    "gbk": ("这部电影非常好看，我很喜欢", "好评", "剧情太差了，浪费时间", "差评"),
    "euc-kr": ("이 영화는 정말 재미있어요", "긍정", "시간이 아까운 영화였습니다", "부정"),
    "cp1250": ("Świetny film, gorąco polecam każdemu", "dobrze", "Żałuję, że obejrzałem", "źle"),
    "cp1252": ("Un très bon film, à voir cet été", "aimé", "Quelle déception, évitez", "déçu"),
    "shift_jis": ("とても面白い映画でした", "良い", "時間の無駄だと思います", "悪い"),
}


@pytest.mark.parametrize("encoding", REVIEWS)
def test_a_legacy_encoding_is_detected_and_a_stray_byte_is_named(tmp_path, encoding):
    rows, path = np.resize(REVIEWS[encoding], (ROWS, 2)), tmp_path / "t.csv"
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(path, index=False, encoding=encoding)
    assert read_data(path).rows[["text", "label"]].to_numpy().tolist() == rows.tolist()
    path.write_bytes(path.read_text(encoding).encode() + b"it\x92s,x\n")
    with pytest.raises(InputError, match=f"stray byte in line {ROWS + 2}"):
        read_data(path)


@pytest.mark.parametrize(
    ("more", "features"),
    [
        ({"body": RNG.normal(size=ROWS)}, ("x", "y", "z", "body")),
        ({"body": ["tall", "short", "short"] * (ROWS // 3)}, ("x", "y", "z", "body")),
        ({"comment": ["measure this one again, the scale was off", *[""] * 59]}, ("x", "y", "z")),
        ({"name": [f"Smith, Mr. {at}" for at in range(ROWS)]}, ("x", "y", "z")),
    ],
)
def test_a_table_of_numbers_stays_one(more, features):
    assert read_data(MEASURES.assign(label=TWO, **more)).features == features


@pytest.mark.parametrize(
    ("more", "flag", "column"),
    [
        ({"survived": TWO, "class": THREE}, "label_column", "survived"),
        ({"activity": TWO}, "label_column", "activity"),
        ({"review": SENTENCES, "label": TWO}, "text_column", "review"),
    ],
)
def test_a_role_in_doubt_is_asked_for(more, flag, column):
    with pytest.raises(InputError, match=flag.replace("_", "-")):
        read_data(MEASURES.assign(**more))
    assert read_data(MEASURES.assign(**more), **{flag: column}).classes == ("a", "b")


def test_typed_columns_never_become_text(tmp_path):
    values = RNG.normal(size=(40_000, 3)).astype(np.float32)
    table = pd.DataFrame(values).add_prefix("f").assign(label=["a", "b"] * 20_000)
    table.to_parquet(tmp_path / "t.parquet")
    assert (read_cells(tmp_path / "t.parquet", "t.parquet", Reading()).dtypes[:-1] == "f4").all()
    assert np.array_equal(read_data(tmp_path / "t.parquet").items, values)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_UPLOAD_BYTES"])
@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
def test_max_rows_admits_a_table_that_is_too_large(tmp_path, monkeypatch, limit, name):
    table, path = pd.DataFrame({"text": SENTENCES, "label": sorted(TWO)}), tmp_path / name
    lines = table.to_json(orient="records", lines=True).encode()
    written = {"t.csv": table.to_csv().encode(), "t.jsonl": lines, "t.parquet": table.to_parquet()}
    path.write_bytes(written[name])
    monkeypatch.setattr(limits, limit, 20)
    with pytest.raises(InputError, match="--max-rows"):
        read_data(path)
    data = read_data(path, max_rows=20)
    assert data.classes == ("a", "b") and len(data) + sum(data.skipped.values()) == ROWS
    assert data.rows["text"].tolist() == [SENTENCES[row] for row in data.rows["row"]]


def test_running_out_of_memory_is_one_message(tmp_path, monkeypatch, capsys):
    MEASURES.assign(label=TWO).to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(columns, "read_values", lambda *_: np.empty(2**60, bool))
    assert main(["inspect", "--data", str(tmp_path / "t.parquet")]) == 2
    assert "--max-rows" in capsys.readouterr().err


def test_too_many_lines_of_json_are_refused_before_any_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 20)
    (tmp_path / "t.jsonl").write_text("{not JSON}\n" * 30)
    with pytest.raises(InputError, match="limit of 20 rows"):
        read_data(tmp_path / "t.jsonl")
