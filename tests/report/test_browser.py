"""The report in headless Chromium with no network: it loads, draws, and its controls work."""

import io
import os
import shutil

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright
from reports import CHAIN, COMPONENT

import ensemblage

_FLAGS = (
    "--use-angle=swiftshader --enable-unsafe-swiftshader --disable-quic "
    "--disable-background-networking"
)
_PATIENCE = 60_000  # ms; WebGL runs in software here.


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS.split())


@pytest.fixture
def visit(browser):
    """Open a folder's report. Any error, alert or request then fails the test."""
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(_PATIENCE)

    def opened(folder, width=700, before=""):
        page, address = context.new_page(), (folder / "report.html").as_uri()
        page.set_viewport_size({"width": width, "height": 480})
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = (address, "data:", "blob:")
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.add_init_script(before)
        page.goto(address)
        if not before:
            page.wait_for_selector("[data-state=drawn]")
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield opened
    context.close()
    assert faults == []


def picture(page):
    """The view's pixels. The canvas keeps them, so this needs no screenshot."""
    return page.evaluate("document.querySelector('#stage canvas').toDataURL()")


def ink(page):
    shot = imread(io.BytesIO(page.locator("#stage").screenshot()))
    return np.pad(shot[2:-2, 2:-2, :3].min(axis=2) < 0.9, 2)  # Without the frame.


def changes(page, action):
    before = None
    while before != (before := picture(page)):  # The view smooths its edges once it is at rest.
        page.wait_for_timeout(300)
    action()
    for _ in range(_PATIENCE // 200):
        page.wait_for_timeout(100)
        if picture(page) != before:
            return True
    return False


def test_an_ensemble_and_its_controls(visit, inferred):
    page = visit(inferred[0])
    assert page.locator("h1").inner_text().startswith(inferred[1].summary["verdict"][:12])
    drawn = ink(page)
    assert 0.003 < drawn.mean() < 0.6
    assert drawn[4:-4, 4:-4].sum() == drawn.sum()  # Nothing is cut off.

    box, (rows, columns) = page.locator("#stage").bounding_box(), np.nonzero(drawn)
    solid = [drawn[y - 1 : y + 2, x - 1 : x + 2].all() for y, x in zip(rows, columns, strict=True)]
    middle = np.flatnonzero(solid)[sum(solid) // 2]
    page.mouse.move(box["x"] + int(columns[middle]), box["y"] + int(rows[middle]), steps=2)
    expect(page.locator("#picked")).to_contain_text(f"{CHAIN}:", timeout=_PATIENCE)

    def drag():
        page.mouse.down()
        page.mouse.move(box["x"] + 40, box["y"] + 60, steps=2)
        page.mouse.up()

    assert changes(page, drag)
    assert changes(page, lambda: page.mouse.wheel(0, 300))
    assert changes(page, page.get_by_role("button", name="Reset view").click)
    for name in ("Sausage", "Ensemble", "Side chains", "Cartoon", "Suspect distances"):
        assert changes(page, page.get_by_label(name, exact=True).click), name
    assert changes(page, page.get_by_role("button", name="Show").first.click)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save picture").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_a_narrow_screen(visit, annealed):
    page = visit(annealed[0], width=360)
    assert ink(page).mean() > 0.002
    assert page.locator("#figure-spread").get_attribute("class") == "wide overflowing"


def test_the_table_of_suspects_sorts_and_filters_even_without_webgl(visit, helix, tmp_path):
    line = "assign (resid {} and name HA) (resid {} and name H) {} 1.0 0.5\n"
    wrong = [line.format(41 + i % 4, 49 + i // 4, 2 + i * 7 % 16 / 10) for i in range(16)]
    (tmp_path / "wrong.tbl").write_text("".join(wrong))
    ensemblage.check([helix[0], tmp_path / "wrong.tbl"], models=helix[1], out=tmp_path / "out")
    page = visit(tmp_path / "out", before="HTMLCanvasElement.prototype.getContext = () => null")
    assert "WebGL" in page.locator("#stage").inner_text()
    suspects = page.locator(".table", has_text="Suspect restraints")
    place = suspects.locator("th").all_text_contents().index("Calculated") + 1

    def calculated():
        cells = suspects.locator(f"tr:visible td:nth-child({place})")
        return [float(text.removesuffix(" Å")) for text in cells.all_text_contents()]

    found = calculated()
    assert found != sorted(found)
    for descending in (True, False):
        suspects.get_by_role("button", name="Calculated").click()
        assert calculated() == sorted(found, reverse=descending)
    suspects.get_by_role("searchbox").fill("41 ha – ")
    assert 0 < len(calculated()) < len(found)


def test_clusters_and_their_controls(visit, assessed):
    page = visit(assessed[0])
    assert ink(page).mean() > 0.003
    assert COMPONENT in page.locator("#key").inner_text()
    for name, choice in (("Cluster", 1), ("Densities", 1), ("Centre", 1)):
        menu = page.get_by_label(name, exact=True)
        assert changes(page, lambda menu=menu, choice=choice: menu.select_option(index=choice)), (
            name
        )
    assert changes(page, lambda: page.get_by_role("slider").fill("8"))
    assert changes(page, page.get_by_label("Members").click)
    assert changes(page, page.get_by_label("plain").click)


def test_a_docking_shows_its_links(visit, docked):
    page = visit(docked[0])
    assert ink(page).mean() > 0.02
    assert changes(page, page.get_by_label("Cross-links").click)
