"""The page in a browser, offline."""

import http.server
import itertools
import threading

import numpy as np
import pandas as pd
import pypdf
import pytest

import ranpilot
from support.cities import changed, network_of, write
from support.drives import MARKUP, awkward_names, found_in, road, spoiled, write_drive, write_log
from support.servers import chromium

pytestmark = pytest.mark.slow
PIXEL_OF = """([name, index]) => {
  const renderer = Bokeh.documents[0].get_model_by_name(name), { x, y } = renderer.data_source.data;
  const plot = Bokeh.index.find_one(renderer).plot_view, box = plot.canvas_view.el.getBoundingClientRect();
  return [box.x + plot.frame.x_scale.compute(x.at(index)), box.y + plot.frame.y_scale.compute(y.at(index))];
}"""


class Report:
    def __init__(self, page):
        self.page, self.complaints, self.requests = page, [], []
        page.on("console", lambda message: message.type == "error" and self.complaints.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or self.requests.append(request.url))

    def open(self, folder, address=""):
        self.page.goto((folder / "report.html").as_uri() + address)
        self.wait_for(address)

    def wait_for(self, address):
        self.page.wait_for_selector(f"main[data-ready='{address}']")

    def follow(self, selector):
        link = self.page.locator(selector).first
        address = link.get_attribute("href")
        link.click()
        self.wait_for(address)

    def column(self, table, number):
        return self.page.locator(f"table.{table} td:nth-child({number})").all_inner_texts()

    def plotted(self, name, column):
        return self.page.evaluate(f"[...Bokeh.documents[0].get_model_by_name('{name}').data_source.data.{column}]")

    @property
    def plots(self):
        return self.page.locator(".bk-Figure").count()


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def report(page):
    report = Report(page)
    yield report
    assert (report.complaints, report.requests, page.evaluate("window.ran")) == ([], [], None)


def test_a_phone_log_with_no_cell_table(report, tmp_path):
    page, log = (
        report.page,
        spoiled(road(300, technology="LTE"), 100, 130, rsrp_dbm=-118).drop(columns="throughput_mbps"),
    )
    found_in(tmp_path / "in", log, out=tmp_path)
    report.open(tmp_path)
    assert "that needs a cell table" in page.inner_text(".verdict")
    page.mouse.click(*page.evaluate(PIXEL_OF, ["marks", -1]))
    report.wait_for("#drive/1/1")
    assert "Weak coverage" in page.inner_text(".detail:visible")
    chart = page.locator("[data-charts] .bk-Figure").first
    chart.hover()
    page.wait_for_function("() => document.querySelector('.readout').textContent.includes('RSRP -118.0 dBm')")
    assert len(report.plotted("here", "x")) == 1
    highlighted = "Bokeh.documents[0].get_model_by_name('samples').data_source.selected.indices.length"
    assert page.evaluate(highlighted) == 91
    page.click("text=Show all times")
    assert page.evaluate(highlighted) == 0
    page.select_option("select", "technology")
    assert ("LTE" in page.inner_text(".legend"), len(set(report.plotted("samples", "colour")))) == (True, 1)
    page.go_back()
    report.wait_for("")


def test_thirty_drives_show_the_figures_of_the_csv_files(report, tmp_path):
    for number in range(28):
        first = 70 * (number % 4)
        log = spoiled(road(300, number), first, first + 10 + number, rsrp_dbm=-118, throughput_mbps=2)
        write_log(tmp_path / f"in/{number:02}", log)
    found_in(tmp_path / "in/indoors", road().drop(columns=["longitude", "latitude"]))
    write_drive(tmp_path / "in/unreadable", {"drive": {"a": ["1"]}})
    ranpilot.diagnose(tmp_path / "in", out=tmp_path)
    kpis, spots, drives = (
        pd.read_csv(tmp_path / f"{name}.csv", dtype={"drive": str}) for name in ("kpis", "spots", "drives")
    )
    page = report.page
    page.set_viewport_size({"width": 390, "height": 800})
    report.open(tmp_path)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".kpi b").all_inner_texts() == [f"{value}%" for value in kpis.value_pct]
    assert (report.column("spots", 6), len(spots)) == ([f"{value:.0f}" for value in spots.lost_megabits], 4)
    ranked = drives.dropna(subset="poor_pct").sort_values("rank")
    assert report.column("drives", 1) == ["unreadable", *ranked.drive]
    assert [text.split()[0] for text in report.column("drives", 3)] == [f"{value}%" for value in ranked.missed_pct]
    for name, text in (("indoors", "there is no map"), ("unreadable", "no header row")):
        report.follow("nav >> text=Drives")
        report.follow(f"a >> text={name}")
        assert text in page.inner_text("main")


def test_a_long_drives_distribution_is_of_all_its_samples(report, tmp_path):
    rate = np.where(np.arange(60_000) % 7 == 3, 100, 400)
    found_in(tmp_path / "in", road(60_000, throughput_mbps=rate), threshold=300, out=tmp_path)
    report.open(tmp_path, "#drive/1")
    assert report.page.inner_text(".poor").startswith("14.3%")
    assert report.page.evaluate("json('drive-1').percentiles.throughput_mbps.filter((mbps) => mbps < 300).length") == 15


@pytest.fixture(scope="module")
def miswired(tmp_path_factory):
    """A drive through a miswired city and a repeat after its plan, whose report has every part."""
    folder, network = tmp_path_factory.mktemp("miswired"), network_of(seed=1, faults=["crossed_feeders"])
    first = ranpilot.diagnose(write(network, folder / "today"), out=folder / "plan")
    after = write(changed(network, first.changes), folder / "after", run=1)
    return folder, first, ranpilot.diagnose(after, before=folder / "today", out=folder / "repeat")


def test_a_plan_a_cell_a_whatif_and_a_repeat_drive(report, miswired, tmp_path):
    page, (folder, found, repeat) = report.page, miswired
    planned = found.changes.dropna(subset="gain_pct")
    report.open(folder / "plan")
    assert report.column("changes", 3) == [f"{value:+.1f}%" for value in planned.subscribers_gain_pct]
    assert report.column("audit", 1) == ["Crossed feeders"]
    assert report.plotted("findings", "name") == ["Crossed feeders: 1009_2, 1009_3"]
    assert {"1009", "2"} <= set(report.plotted("labels", "text"))
    page.check("input[type=checkbox]")
    assert len(report.plotted("lines", "x0")) > 100
    report.follow("text=See it before and after")
    assert (page.locator("[data-maps] .bk-Figure").count(), report.plots) == (2, 5)
    assert float(report.column("effects", 3)[0].rstrip("%")) == min(item.gain_pct for item in found.plan.by_cell) < 0
    report.follow("table.changes a")
    assert (page.inner_text("h1"), report.plots) == (planned.cell.iloc[0], 1)
    assert planned.harm.iloc[0] in page.inner_text("table.changes")

    harmful = pd.DataFrame({"cell": found.loads.cell[:12], "parameter": "a3_offset_db", "proposed": 15})
    ranpilot.whatif(folder / "today", harmful, out=tmp_path / "whatif")
    report.open(tmp_path / "whatif")
    assert (page.inner_text("h1"), page.inner_text(".alert").startswith("This is harmful")) == ("What if", True)

    comparison = repeat.diagnoses[0].comparison
    report.open(folder / "repeat", "#drive/1")
    assert page.locator("[data-maps] .bk-Figure").count() == 3
    assert report.column("stretches", 1) == [item.status for item in comparison.stretches]
    report.follow("nav >> text=Cluster")
    report.follow("table.stretches a >> text=persists")
    assert page.locator(".detail:visible").count() == 1
    report.follow("nav >> text=Plan")
    assert len(report.column("review", 3)) == len(planned)


BOXES = """() => [...document.querySelectorAll("main :is(h1, h2, h3, p, li, table, canvas, .kpi, .controls, dl)")]
  .filter((node) => node.checkVisibility() && !node.parentElement.closest("table, .kpi, li, .controls"))
  .map((node) => [node.tagName, ...
    ["left", "top", "right", "bottom"].map((side) => node.getBoundingClientRect()[side])])"""
PAPER_MM, MARGIN_MM = {"A4": 210, "Letter": 215.9}, 14
VIEWS = ("#cluster", "#plan", "#targets", "#drives", "#drive/1", "#drive/1/1", "#cells", "#cell/1")


@pytest.mark.parametrize(("paper", "views"), [("A4", VIEWS), ("Letter", VIEWS[:1])], ids=PAPER_MM)
def test_every_view_prints_with_nothing_overlapping_or_past_the_margin(report, miswired, tmp_path, paper, views):
    """A4 is the narrower paper. Letter is the shorter, so the summary must fit on its first page too."""
    page, width = report.page, int((PAPER_MM[paper] - 2 * MARGIN_MM) / 25.4 * 96)
    for address in views:
        page.emulate_media(media="screen")
        page.set_viewport_size({"width": 1400, "height": 900})
        report.open(miswired[0] / "repeat", address)
        plots = report.plots
        page.emulate_media(media="print")
        page.pdf(path=tmp_path / "view.pdf", format=paper)
        page.set_viewport_size({"width": width, "height": 900})
        boxes = page.evaluate(BOXES)
        assert sum(box[0] == "CANVAS" for box in boxes) == plots
        assert [box for box in boxes if box[1] < 0 or box[3] > width + 1] == []
        for one, other in itertools.combinations(boxes, 2):
            assert min(min(one[n + 2], other[n + 2]) - max(one[n], other[n]) for n in (1, 2)) <= 1, (
                address,
                one,
                other,
            )
        if address == "#cluster":
            first = " ".join(pypdf.PdfReader(tmp_path / "view.pdf").pages[0].extract_text().split())
            assert all(text in first for text in ("FAIL.", "Spot 1", "swap the feeders", "still there", "2026-03-03"))


def test_marks_do_not_overlap_and_a_narrow_window_keeps_the_maps_shape(report, tmp_path):
    log = road(3000)
    for first in range(100, 1000, 40):
        log = spoiled(log, first, first + 10, rsrp_dbm=-118, throughput_mbps=2)
    found_in(tmp_path / "in", log, out=tmp_path)
    report.open(tmp_path, "#drive/1")
    page, shown = report.page, len(report.plotted("marks", "x"))
    assert shown + len(report.plotted("dots", "x")) == 23 > shown
    assert np.diff(sorted(page.evaluate(PIXEL_OF, ["marks", index])[0] for index in range(shown))).min() >= 19
    page.set_viewport_size({"width": 420, "height": 800})
    page.wait_for_function("""() => {
      const { frame, model } = Bokeh.index.find_one(Bokeh.documents[0].get_model_by_name("samples")).plot_view;
      const across = (model.x_range.end - model.x_range.start) / frame.bbox.width;
      const down = (model.y_range.end - model.y_range.start) / frame.bbox.height;
      return frame.bbox.width < 420 && Math.abs(across / down - 1) < 0.03;
    }""")


def test_a_video_drive_opens_coloured_by_its_signal_and_every_colour_has_a_key(report, tmp_path):
    log = road(600, throughput_mbps=np.where(np.arange(600) % 10 == 0, 60, 0), technology="LTE", cqi=9, bler_pct=4)
    assert found_in(tmp_path / "in", spoiled(log, 50, 52, rsrp_dbm=np.nan), out=tmp_path).traffic == "bursty"
    report.open(tmp_path, "#drive/1")
    page = report.page
    assert (page.input_value("select"), "not measured" in page.inner_text(".legend")) == ("rsrp_dbm", True)
    assert [text.split()[-1] for text in page.locator(".band-key").all_inner_texts()] == ["1", "NR"]
    assert (
        page.evaluate("shownPlots.map(([plot]) => plot.title?.text).filter((text) => /CQI|BLER/.test(text)).length")
        == 2
    )
    report.follow("nav >> text=Targets")
    assert page.input_value("select") == "meets"


def test_a_name_stays_text_in_the_page_and_its_tooltips(report, tmp_path):
    ranpilot.diagnose(write_drive(tmp_path / "in", awkward_names()), out=tmp_path)
    page = report.page
    report.open(tmp_path, "#drive/1/1")
    assert f"The signal from {MARKUP} is only" in page.inner_text(".detail:visible")
    page.locator("[data-maps]").scroll_into_view_if_needed()
    x, y = page.evaluate(PIXEL_OF, ["sectors", report.plotted("sectors", "name").index(MARKUP)])
    page.mouse.move(x, y + 10, steps=3)
    assert page.locator(".bk-tooltip-row-value").inner_text() == MARKUP
    page.mouse.click(x, y + 10)
    page.wait_for_selector("main[data-ready^='#cell/']")
    assert page.inner_text("h1") == MARKUP


def test_a_street_map_is_fetched_only_when_asked_for(page, tmp_path):
    asked = threading.Event()

    class Tiles(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.set()
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"tile_url": f"http://127.0.0.1:{server.server_port}/{{Z}}/{{X}}/{{Y}}.png"}
        for street_map in (False, True):
            found_in(tmp_path / "in", road(), out=tmp_path / str(street_map), street_map=street_map, settings=settings)
            Report(page).open(tmp_path / str(street_map))
            assert asked.wait(10 if street_map else 0.5) == street_map
        server.shutdown()
