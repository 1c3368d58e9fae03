"""The report in headless Chromium, with no network."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from playwright.sync_api import expect

from ocl3dss_ros import UNLABELLED
from ocl3dss_ros.cli import main
from ocl3dss_ros.reports import write_run_report

RELEASED = Path(__file__).parents[1] / "released" / "second" / "run"
NAMES = ["<b>a&b_%</b>", "=1+1"]
DRAWN = "Object.fromEntries(cloud.data.map((trace) => [trace.uid, trace.x.length]))"
EYE = "cloud.layout.scene.camera?.eye"


@pytest.fixture(scope="module")
def run(finished, tmp_path_factory):
    """A real run with a thinner scene, since the browser draws it without a GPU."""
    folder = shutil.copytree(finished.folder(0), tmp_path_factory.mktemp("page") / "run")
    view = dict(np.load(folder / "view.npz"))
    thin = {name: view[name][..., ::40] for name in ("truth", "predicted")}
    np.savez(folder / "view.npz", **{**view, **thin, "xyz": view["xyz"][::40]})
    assert main(["report", str(folder)]) == 0
    return folder


@contextmanager
def opened(browser, file):
    page = browser.new_page(offline=True, viewport={"width": 600, "height": 700})
    page.set_default_timeout(200_000)
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    see_task(page, f"2 of 2: {NAMES[1]}")
    yield page
    assert not errors and requests == [page.url]
    page.close()


@pytest.fixture(scope="module")
def page(browser, run):
    with opened(browser, run / "report" / "report.html") as page:
        yield page


def see_task(page, text):
    expect(page.locator("#cloud-step")).to_have_text(text, timeout=200_000)


def counts(labels):
    kinds, sizes = np.unique(labels, return_counts=True)
    return {f"kind{kind}": size for kind, size in zip(kinds, sizes, strict=True)}


def errors_after_the_first_task(page):
    page.locator("#cloud-show").select_option("errors")
    page.locator("#cloud-task").fill("1")
    page.wait_for_function("cloud.data[0].name === 'right'")
    expect(page.locator("#cloud-step")).to_contain_text("1 of 2", timeout=200_000)
    return page.evaluate("Object.fromEntries(cloud.data.map((each) => [each.name, each.x.length]))")


def test_links_lead_to_each_runs_report_wherever_the_page_is_moved(browser, run, tmp_path):
    """A released run has no page, and its scene has closed answers."""
    odd = shutil.copytree(run, tmp_path / "all" / "a #1 %20?é'&" / "run")
    shutil.rmtree(odd / "report")
    assert main(["report", str(odd), str(RELEASED), "--output", str(tmp_path / "all" / "b")]) == 0
    page = browser.new_page(offline=True)
    page.set_default_timeout(200_000)

    def linked(folder):
        page.goto((folder / "report.html").as_uri())
        page.evaluate("mendLinks(JSON.parse(place.textContent))")  # To wait for it.
        addresses = page.locator(".runs_open a").evaluate_all("(all) => all.map((a) => a.pathname)")
        return [Path(unquote(address)) for address in addresses]

    assert linked(tmp_path / "all" / "b")[0] == odd / "report.html"
    moved = (tmp_path / "all" / "b").rename(tmp_path / "moved")
    assert "<h1>analytic on Trouble" in linked(moved)[0].read_text("utf-8")
    page.locator(".runs_open a").last.click()
    expect(page.locator("h1")).to_have_text("analytic on bag (synthetic)", timeout=200_000)
    see_task(page, "2 of 2: car")
    drawn = errors_after_the_first_task(page)
    assert (drawn["right"], drawn["class still to come"]) == (427, 143) and "wrong" not in drawn
    expect(page.locator("#cloud-score")).to_contain_text(
        "closed mIoU on all validation scenes is 74.9"
    )
    page.close()


def test_a_runs_own_page_needs_no_other_file(browser, run, tmp_path):
    write_run_report(run, results := json.loads((run / "results.json").read_bytes()))
    with opened(browser, (run / "report.html").rename(tmp_path / "alone.html")) as page:
        cells = page.locator(".matrix .heatmap-label text").all_text_contents()
        scores = [f"{iou:.0f}" for row in results["iou_open"] for iou in row if iou is not None]
        assert sorted(filter(None, cells)) == sorted(scores)
        assert page.locator(".matrix .xtick text").all_text_contents() == NAMES
        assert page.locator(".chart.miou .scatterlayer .trace").count() == 2
        assert page.locator("b").count() == 0


# These share one page. They come last, as it keeps the browser busy while it is open.


def test_every_chart_is_drawn(page):
    charts = page.locator(".chart").all()
    assert len(charts) == 8
    assert all(chart.locator(".point").count() for chart in charts)
    assert page.locator("h2").first.text_content().endswith("(synthetic)")


def test_class_names_stay_text(page):
    for place in ("table.forgetting th", ".chart.points .xtick text", "#cloud .legendtext"):
        assert set(NAMES) <= set(page.locator(place).all_text_contents())
    assert page.locator("b").count() == 0


def test_the_cloud_turns_and_steps_through_the_tasks(page, run):
    predicted = np.load(run / "view.npz")["predicted"]
    assert page.evaluate(DRAWN) == counts(predicted[1])
    page.locator("#cloud").hover()
    before, box = page.evaluate(EYE), page.locator("#cloud").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + box["height"] / 2, steps=2)
    page.mouse.up()
    turned = page.evaluate(EYE)
    assert turned != before
    page.locator("#cloud-task").fill("1")
    see_task(page, f"1 of 2: {NAMES[0]}")
    assert page.evaluate(DRAWN) == counts(predicted[0]) != counts(predicted[1])
    assert page.evaluate(EYE) == pytest.approx(turned, abs=0.1)


def test_the_errors_are_those_of_the_open_score(page, run):
    with np.load(run / "view.npz") as view:
        is_scored = view["truth"] != UNLABELLED
        wrong = np.sum(((view["truth"] == 0) != (view["predicted"][0] == 0))[is_scored])
    drawn = errors_after_the_first_task(page)
    assert drawn["right"] == is_scored.sum() - wrong > 0.9 * is_scored.sum()
    score = json.loads((run / "results.json").read_bytes())["miou_open"][0]
    caption = page.locator("#cloud-score").text_content()
    assert f" {100 * wrong / is_scored.sum():.1f}% " in caption and f"is {score:.1f}." in caption
