"""The report, opened from the disk in a real browser."""

import json
import shutil
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import sayseg
from sayseg.stages.mask import Mask

from samples import DEMO, clip, give_tracks, save_frames, save_movie, stop_at, track_of

CHROMIUM = shutil.which("chromium")
FRAMES, RED, GREEN = clip()
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def opened(browser):
    """Any message in the console, or any request beyond the disk, fails the test."""
    page, trouble = browser.new_page(offline=True), []
    for event in "console", "pageerror", "requestfailed":
        page.on(event, trouble.append)
    yield lambda: page.goto(Path("out/report.html").resolve().as_uri()) and page
    page.close()
    assert not trouble


def painted(canvas):
    """Where a square is no longer red or green."""
    pixels = np.asarray(Image.open(BytesIO(bytes(canvas.evaluate(_PNG)))).convert("RGB"))
    return (pixels[..., 0] > 160) & (pixels[..., 2] > 100)


_PNG = "canvas => [...atob(canvas.toDataURL().split(',')[1])].map(c => c.charCodeAt(0))"


def test_the_worst_comes_first_and_the_slider_and_links_work(run, opened):
    save_frames("given/b/1", {10: GREEN[2]})
    run()
    page = opened()
    expect(page.locator("main small")).to_have_text("b / 1: found")
    expect(page.locator("h3")).to_have_text(["coarse", "refined", "final", "truth"])
    expect(page.locator("section p").nth(1)).to_contain_text("J 0.00")
    page.get_by_role("link", name="a / 0").click()
    expect(page.locator("main small")).to_have_text("a / 0: found")
    expect(page.locator("output")).to_have_text("Frame 00010 (3 of 6)")
    page.get_by_label("Frame").fill("5")
    expect(page.locator("output")).to_have_text("Frame 00025 (6 of 6)")
    expect(page.locator("section").first).to_contain_text("not examined")
    assert np.array_equal(painted(page.locator("section canvas").nth(2)), RED[5])
    page.get_by_role("button", name="keyframe 00010").first.click()
    expect(page.locator("output")).to_contain_text("00010")
    page.go_back()
    expect(page.locator("main small")).to_have_text("b / 1: found")


def test_without_truth_failures_come_first_then_disagreement(tracker, opened):
    for id_, masks in enumerate([RED, RED, GREEN]):
        save_frames(f"given/a/{id_}", {2: masks[2]})
    spoken = sayseg.Query("0", recording=DEMO / "query.wav", target="it")
    queries = [spoken, *(sayseg.Query(id_, "it", target="it") for id_ in "12"), sayseg.Query("3", "no mask")]
    sayseg.run(save_movie("a.mp4", FRAMES), queries=queries, refer="given", out="out")
    page = opened()
    expect(page.locator("nav small")).to_have_text(["a / 3: failed", "a / 2", "a / 0", "a / 1"])
    expect(page.locator("main")).to_contain_text("no mask was given")
    page.get_by_role("link", name="a / 0").click()
    expect(page.locator("main")).to_contain_text("A pixel needs 2 of 3 votes")
    expect(page.locator("output")).to_contain_text("00002")
    page.wait_for_function("document.querySelector('audio').duration > 1")
    assert page.locator("canvas.votes").count() == 1


def test_markup_stays_text(opened):
    name, words = "<img src=x onerror=alert(1)> #50% 'caf\xe9'", "</script><b>=1+1</b> {{ 7 * 7 }}"
    save_frames(f"given/{name}/__proto__", RED)
    sayseg.run(save_movie(f"{name}.mp4", FRAMES), queries=[sayseg.Query("__proto__", words)], **_UNTRACKED)
    page = opened()
    page.get_by_role("link").click()
    expect(page.locator("h2")).to_have_text(words)
    expect(page.locator("output")).to_contain_text("00000")
    expect(page.locator("main small")).to_contain_text(name)
    assert page.locator("b, img").count() == 0


_UNTRACKED = {"refer": "given", "propagate": "none", "out": "out"}


def test_objects_are_counted_and_each_leads_to_its_keyframe(opened, monkeypatch):
    late = GREEN * (np.arange(6) >= 4)[:, None, None]
    give_tracks(monkeypatch, "video", [track_of({1: ("ball", RED), 2: ("<b>box", late)}, 0.2), track_of({}, 0.9, RED)])
    sayseg.run(FRAMES, ["both", "the cat"], **_UNTRACKED)
    page = opened()
    expect(page.locator("nav td:nth-child(3)")).to_have_text(["2", "0"])
    expect(page.locator("nav td:nth-child(4)")).to_have_text(["0.20", "0.90"])
    expect(page.locator(".objects")).to_contain_text("2 objects")
    for name, keyframe in ("1 ball", "00000"), ("2 <b>box", "00004"):
        page.get_by_role("button", name=name).click()
        expect(page.locator("output")).to_contain_text(keyframe)


def test_2000_queries_are_listed_a_page_at_a_time_and_run_lengths_are_read_right(run, opened, cli):
    run()
    results = json.loads(Path("out/results.json").read_text())
    results["videos"] |= {f"copy{n}": results["videos"]["a"] for n in range(664)}
    Path("out/results.json").write_text(json.dumps(results))
    assert cli("report", "out").code == 0
    page = opened()
    expect(page.locator("#totals")).to_contain_text("2001 found")
    page.get_by_role("button", name="Show more").click()
    expect(page.get_by_role("link")).to_have_count(400)
    page.get_by_label("Filter").fill("copy663/")
    expect(page.get_by_role("link")).to_have_count(3)
    runs = np.random.default_rng(0).integers(1, 3000, 41)
    mask = Mask.encode(np.repeat(np.arange(41) % 2 == 1, runs)[:, None], 1)
    assert page.evaluate("runLengths", mask.counts) == runs.tolist()


def test_truth_can_be_named_afterwards(run, cli):
    assert cli("run", "set/valid/JPEGImages", "--refer", "given", "--out", "out").code == 0
    assert '"score": 100' not in Path("out/report.html").read_text()
    assert '"score": 100' in sayseg.report("out", truth="set").read_text()
    assert (cli("report", "out", "--truth", "given").code, cli("report", "given").code) == (2, 2)


def test_a_stopped_rerun_is_said_to_be_one_and_shows_no_outdated_score(run, opened):
    run()
    save_frames("given/c[1]/2", {10: RED[2]})
    with pytest.raises(KeyboardInterrupt):
        sayseg.run("set", refer="given", out="out", progress=stop_at("c[1]"))
    page = opened()
    expect(page.get_by_role("alert")).to_contain_text("did not get to c[1]")
    expect(page.locator("#totals")).to_contain_text("6 found, 0 not found, 0 failed, 3 outdated")
    expect(page.locator("nav tbody tr").last.locator("td").nth(1)).to_be_empty()


def test_a_page_that_is_older_than_a_result_does_not_show_it(run, opened):
    run()
    older = Path("out/report.html").read_text()
    save_frames("given/a/0", {10: GREEN[2]})
    run()
    Path("out/report.html").write_text(older)
    expect(opened().locator("main")).to_contain_text("A later run has replaced this result")
