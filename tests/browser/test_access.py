"""Owners and visitors, on a server that is started as Streamlit's own manual has it."""

import pytest
from playwright.sync_api import expect

import saved_engine as saved
from benchmarks.harness import serve, settle
from saved_engine.runs.catalogue import rename
from tests.test_privacy import MARK, decoded, patients

PAGES = ("", "boundary?list=Table", "masks", "overlap", "tradeoff", "diagnose", "setup")
PAGES += ("compare?comparison=Runs side by side", "kernel?topic=Your representation", "logpool")
SIGN_IN = "You are a visitor"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    store = saved.Store(tmp_path_factory.mktemp("home"))
    options = {"ignore_columns": ["name", "patient", "ward"], "store": store}
    model = saved.train("mlp", patients(), epochs=1, **options)
    shared, private = (saved.decompose(model, patients(seed=n), steps=5, **options) for n in (0, 1))
    rename(shared.stored, "For the class"), rename(private.stored, f"{MARK} private")
    return store, shared, private


@pytest.fixture(scope="module")
def server(browser, stored):
    with serve(stored[0].home, f"--share={stored[1].id}") as server:
        yield server


@pytest.fixture
def visitor(browser, server):
    with browser.new_context(base_url=server.url) as context:
        yield context.new_page()


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=label).click()
    return download.value


def test_a_visitor_finds_nothing_private_on_any_page_or_in_any_download(visitor, stored):
    _, shared, private = stored
    sent = []
    visitor.on(
        "websocket", lambda socket: socket.on("framereceived", lambda frame: sent.append(frame))
    )
    for path in PAGES:
        visitor.goto(f"/{path}{'&' if '?' in path else '?'}run={shared.id}")
        settle(visitor)
        expect(visitor.get_by_text(SIGN_IN)).to_be_visible()
    visitor.goto(f"/components?tool=Report and gate&run={shared.id}")
    for label in ("Download the report", "Download the run", "held-out-scores.csv"):
        file = downloaded(visitor, label)
        sent.append(decoded(file.path().read_bytes(), file.suggested_filename))
    everything = b"".join(sent)
    assert b"For the class" in everything
    assert MARK.encode() not in everything and private.id.encode() not in everything
    visitor.goto(f"/?run={private.id}")
    expect(visitor.get_by_text("There is no run")).to_be_visible()


def test_a_wrong_token_leaves_the_address_and_signs_nobody_in(visitor):
    visitor.goto("/setup?token=wrong")
    expect(visitor.get_by_text("Visitors bring no models")).to_be_visible()
    assert "token" not in visitor.url
    assert visitor.request.put("/_stcore/upload_file/a/b").status == 403


def test_the_owner_stays_signed_in_and_their_downloads_are_theirs(visitor, browser, server, stored):
    owner = browser.new_page(base_url=server.url)
    owner.goto(f"/components?tool=Report and gate&token={server.token}&run={stored[2].id}")
    for _ in range(2):
        expect(owner.get_by_text(f"{MARK} private").first).to_be_visible()
        assert server.token not in owner.url + owner.evaluate("document.cookie")
        owner.reload()
    address = downloaded(owner, "Download the run").url
    assert visitor.request.get(address).status == 403
    assert owner.request.get(address, headers={"origin": "http://127.0.0.1:1"}).status == 403
    assert owner.request.get(address).status == 200
    owner.close()


def test_streamlit_run_prints_a_new_token_at_each_start(browser, tmp_path):
    with browser.new_page() as page:
        tokens, port = [], None
        for _ in range(2):
            with serve(tmp_path, plainly=True, port=port) as server:
                page.goto(f"{server.url}/setup")
                expect(page.get_by_text(SIGN_IN)).to_be_visible()
                page.goto(f"{server.url}/setup?token={server.token}")
                expect(page.get_by_text("1. Data")).to_be_visible()
                tokens, port = [*tokens, server.token], int(server.url.rpartition(":")[2])
    assert tokens[0] != tokens[1]
