"""The real client libraries against a stand-in hub. They read its address once, on import."""

import io
import json
import os
import subprocess
import sys

import pytest

from tests.data.stand_in_hub import serving
from tests.data.test_hub import NAMES, news

CARD = """---
configs:
- config_name: one
  data_files: [{split: train, path: one/train.parquet}, {split: test, path: one/test.parquet}]
- config_name: two
  data_files: [{split: train, path: two/train.parquet}]
- config_name: sorted
  data_files: [{split: train, path: sorted/*.parquet}]
- config_name: mixed
  data_files: [{split: train, path: mixed/*.parquet}]
---
"""
CLIENT = """
import json, sys, time
from saved_engine import InputError, limits
from saved_engine.data import read_data
from saved_engine.models.hub import read_config

time.sleep = lambda seconds: None  # between the libraries' retries
limits.HUB_ROWS, limits.HUB_BYTES, found = 30, 50_000, {}
for name in sys.argv[1:]:
    try:
        if name.startswith("model "):
            found[name] = read_config(name.removeprefix("model "))
        else:
            data = read_data(name)
            found[name] = [data.counts(), data.rows[["row", "text"]].values.tolist(), data.skipped]
    except InputError as error:
        found[name] = str(error)
print(json.dumps(found))
"""
REFUSED = {
    "lab/news": "configs: 'one', 'two', 'sorted', 'mixed'. Name it as in lab/news/one",
    "lab/news/sorted": "sorted by class, and too large",
    "lab/news/three": "configs: 'one', 'two'",
    "lab/news/one:dev": "no split 'dev'",
    "lab/news/one@v2": "no such revision",
    "lab/gated/one": "accept its terms",
    "lab/private/one": "if it is private, log in",
    "lab/hanging/one": "the network",
    "lab/short/one": "the network",
    "model lab/gated": "accept its terms",
    "model lab/private": "if it is private, log in",
    "model lab/news@v2": "no such revision",
}


def parquet(rows):
    rows.to_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module")
def asked(tmp_path_factory):
    sizes = {"one/train": 3000, "one/test": 6, "two/train": 9}
    files = {f"{name}.parquet": parquet(news(rows)) for name, rows in sizes.items()}
    for name, rows in (("sorted", news(9000)), ("mixed", news(9000).shuffle(0))):
        files |= {f"{name}/{at}.parquet": parquet(rows.shard(6, at)) for at in range(6)}
    files |= {"README.md": CARD.encode(), "config.json": b'{"model_type": "bert"}'}
    with serving(files, codes={"train.csv": b"text,label\na,NA\nb,01\nc,1\n"}) as server:
        home = tmp_path_factory.mktemp("hub")
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(home)}
        own |= {"HF_HUB_DOWNLOAD_TIMEOUT": "1", "HF_HUB_ETAG_TIMEOUT": "2", "NO_PROXY": "*"}
        others = {key: to for key, to in os.environ.items() if not key.startswith("HF_")}
        names = ["lab/news/one", "lab/other/two@v1", "model lab/news@v1", *REFUSED]
        names += ["lab/news/mixed", "lab/codes"]
        command = [sys.executable, "-c", CLIENT, *names]
        done = subprocess.run(command, env=others | own, capture_output=True, timeout=200)
        assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout), server.downloaded


def test_one_split_of_a_config_is_fetched_and_sampled(asked):
    found, downloaded = asked
    counts, rows, skipped = found["lab/news/one"]
    assert list(counts) == NAMES and min(counts.values()) > 0
    assert [text for _, text in rows] == [f"story {row}" for row, _ in rows]
    assert skipped == {"outside the random sample of 30 rows": 2970}
    assert not {"news/one/test.parquet", "news/two/train.parquet"} & downloaded


def test_of_a_large_set_only_some_files_are_fetched(asked):
    found, downloaded = asked
    assert min(found["lab/news/mixed"][0].values()) > 0
    assert 0 < sum(name.startswith("news/mixed/") for name in downloaded) < 6


def test_the_labels_of_a_csv_stay_as_they_are_written(asked):
    assert asked[0]["lab/codes"][0] == {"01": 1, "1": 1, "NA": 1}


def test_a_revision_can_be_pinned(asked):
    assert len(asked[0]["lab/other/two@v1"][1]) == 9
    assert asked[0]["model lab/news@v1"] == {"model_type": "bert"}


@pytest.mark.parametrize("name", REFUSED)
def test_a_failure_says_what_to_do(asked, name):
    assert REFUSED[name] in asked[0][name]
