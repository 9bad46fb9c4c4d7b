import json
import zipfile

import pytest
from playwright.sync_api import expect

import saved_engine
from benchmarks.harness import settle
from saved_engine.components.compact.request import in_words
from saved_engine.storage.store import Store
from tests import tiny
from tests.components.conftest import AWKWARD, BRIEF, make_run


@pytest.fixture(scope="module")
def run(server):
    return make_run("mlp", Store(server.home))


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def downloaded(page, label):
    with page.expect_download() as pending:
        page.get_by_role("button", name=label).click()
    return pending.value


def test_export_reuse_verify_and_repair(page, run):
    page.goto(f"/components?run={run.id}")
    page.get_by_role("button", name="Export and measure").click()
    with zipfile.ZipFile(downloaded(page, "Download the files").path()) as archive:
        assert sum(name.endswith(".pt2") for name in archive.namelist()) == 2

    open_tab(page, "Reuse")
    expect(page.get_by_text("These 2 components take")).to_be_visible()
    open_tab(page, "Verify")
    page.get_by_role("spinbutton", name="Held-out inputs").fill("1")
    page.keyboard.press("Enter")
    settle(page)
    page.get_by_role("button", name="Verify", exact=True).click()
    expect(page.get_by_text("Here the decomposed model was")).to_be_visible()

    open_tab(page, "Repair")
    page.get_by_role("button", name="Repair", exact=True).click()
    expect(page.get_by_text("Every other component is bit-identical")).to_be_visible()
    settle(page)
    assert f"run={run.id}" not in page.url
    page.reload()
    expect(page.get_by_text("Every other component is bit-identical")).to_be_visible()


def test_the_downloaded_report_draws_with_no_network(page, browser, server, tmp_path):
    """Every class name and sentence holds markup, which must come out as text."""
    table, module = tiny.sentences(300), tiny.encoder()
    names = dict(zip(tiny.TOPICS, [AWKWARD[0], "</script>$x$", "<a href='//x'>y</a>"], strict=True))
    table = table.assign(label=table["label"].map(names), text=table["text"] + " <b id=own>")
    module.config.id2label = dict(enumerate(names.values()))
    encoded = tiny.tokenizer()(table["text"].tolist(), padding=True, return_tensors="pt")
    module.classifier.bias.data -= module(**encoded).logits.detach().mean(0)  # for close calls
    options = BRIEF | {"tokenizer": tiny.tokenizer(), "method": "random"}
    run = saved_engine.decompose(module, table, store=Store(server.home), **options)
    assert run.verdict().disagreeing  # so the report quotes some sentences
    page.goto(f"/components?run={run.id}&tool=Verify")
    expect(page.get_by_text("not supported for this model")).to_be_visible()
    open_tab(page, "Report and gate")
    downloaded(page, "Download the report").save_as(tmp_path / "report.html")

    with browser.new_context(offline=True) as offline:
        report, faults = offline.new_page(), []
        report.on(
            "request",
            lambda sent: (
                sent.url.startswith(("file:", "data:", "blob:")) or faults.append(sent.url)
            ),
        )
        report.on("pageerror", lambda error: faults.append(error))
        report.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        report.goto((tmp_path / "report.html").as_uri())
        expect(report.locator("figure:not(:has(.main-svg))")).to_have_count(0)
        assert report.locator("figure").count() > 12
        expect(report.locator(".banner")).to_contain_text(run.verdict().explanation)
        expect(report.get_by_text("<b id=own>").first).to_be_visible()
        for name in names.values():
            expect(report.locator("#chart-flops")).to_contain_text(name[:20])
        assert report.locator("#own, img[src=x], figure a[*|href]").count() == 0
        assert faults == []


def test_a_compact_network_is_made_kept_through_a_reload_and_downloaded(page, run):
    page.goto(f"/components?run={run.id}&tool=Compact")
    page.get_by_role("combobox", name="Classes to keep").click()
    page.keyboard.press("Backspace")
    page.keyboard.press("Escape")
    for choice in ("75%", "Only the head"):
        settle(page)
        page.get_by_text(choice, exact=True).click()
    settle(page)
    page.get_by_role("button", name="Make it").click()
    expect(page.get_by_role("button", name="Download the files")).to_be_visible()
    page.reload()
    with zipfile.ZipFile(downloaded(page, "Download the files").path()) as archive:
        (made,) = json.loads(archive.read("manifest.json"))["exported"]
        assert "classifier.pt2" in archive.namelist()
    assert made["answers"][:-1] == run.classes[:1]
    assert (made["options"]["flops"], made["options"]["distil"]) == (0.75, False)
    expect(page.locator(".main-svg").first).to_contain_text(
        f"{made['flops_share']:.0%} of the FLOPs"
    )
    open_tab(page, "Reuse")
    page.reload()
    open_tab(page, "Compact")
    expect(page.get_by_text(in_words(made))).to_be_visible()
