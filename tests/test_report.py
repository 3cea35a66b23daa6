import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from afbench.cli import app
from afbench.reporting.plots import layout, looks
from tests.helpers import ROOT, SPEECH, TRANSLATION
from tests.stored import AWKWARD, store_awkward_labels, store_scores

SITES = {"dead", "saturated", "output", "gradient-before", "gradient-after"}
EXPLODES = "boom = x * 1e30"


def report(afbench, *arguments):
    return Path(afbench("report", *arguments).out.strip()).read_text(encoding="utf-8")


def figure(page, file):
    return next(part for part in page.split("<figure>")[1:] if f'href="{file}.pdf"' in part).partition("</figure>")[0]


def series(text):
    """Each one's data, and its drawing."""
    found = re.findall(r'<g data-series="(.*?)">(.*?)</g>', text)
    return [(json.loads(html.unescape(data)), drawing) for data, drawing in found]


def test_the_report_has_every_part_and_links_every_file(afbench):
    afbench.run(activations=["relu", "prelu"], seeds=2, train={"epochs": 2, "lr": [1e-3, 1e-2]})
    afbench.run(**TRANSLATION, name="words")
    page = report(afbench)
    figures = {path.stem.removeprefix("study-") for path in Path("results/report").glob("study-*.pdf")}
    assert figures == {"differences", "loss", "score", "time", "sensitivity", "shapes"} | SITES
    assert all(f'href="{path.name}"' in page for path in Path("results/report").glob("*-*"))
    assert all(part in page for part in ("Sample outputs", "tok:none", "torch=", "validation accuracy (%)"))
    assert all(words in page for words in ("A site is", "is dead if", "is saturated if", "RMS is"))
    assert page.count("<figure>\n<h3>") == page.count("<figure>") == page.count("<figcaption>")
    assert page.partition("<section")[0].count("<dd>") == 2 and page.count('<div class="answer">') == 3


def test_the_sweep_is_in_order_with_its_spread_its_choice_and_what_is_missing(afbench):
    afbench.run(seeds=2, train={"epochs": 6, "optimizer": "sgd", "lr": [0.05, 1e20, 1e-5, 1e-3]})
    for path in Path("results/trials").iterdir():
        if json.loads(path.read_text())["trial"]["settings"].get("train.lr", 1e-3) == 1e-3:
            path.unlink()
    ((data, drawing),) = series(figure(report(afbench), "study-sensitivity"))
    assert [x for _, _, x, _ in data["points"]] == ["1e-05", "0.05"] and data["weak"] == "sweep unfinished"
    assert drawing.count('stroke-width="0.8"') == 1  # a ring
    assert drawing.count('stroke-width="0.7"') >= 1  # bars
    assert len(re.findall(r'<polyline points="[^"]*" stroke="#000000"/>', drawing)) == 2  # the strokes of one cross
    afbench.run(name="edge", seeds=2, train={"epochs": 6, "lr": [1e-2, 1e-9]})
    assert "edge, so a wider sweep may do better: ReLU in SmallCNN (lr=0.01)" in report(afbench, "edge")


def test_speech_has_both_its_metrics_and_says_which_way_is_better(afbench, full_grid):
    page = report(afbench, "librispeech", "--results", full_grid, "--output", "speech")
    for name in ("differences", "differences-wer"):
        drawn = figure(page, f"librispeech-{name}")
        (elliott,) = (data for data, _ in series(drawn) if data["label"] == "Elliott")
        assert "left is better" in drawn and f">+{elliott['points'][0][2]:.3f} ▼<" in drawn
    assert "log scale" in figure(page, "librispeech-loss") and "log scale" not in figure(page, "librispeech-score-wer")


def test_a_disturbed_time_is_drawn_as_weak(afbench):
    store_scores({"relu": [60, 61, 62], "gelu": [80, 81, 82]})
    path = next(Path("results/trials").glob("*-gelu-0-*"))
    saved = json.loads(path.read_text())
    saved["run"]["disturbed"] = True
    path.write_text(json.dumps(saved))
    drawn = series(figure(report(afbench), "study-time"))
    assert {data["label"]: data["weak"] for data, _ in drawn} == {"relu": "", "gelu": "disturbed time"}


def test_weak_results_look_weak_and_an_activation_has_one_look(afbench):
    store_scores({"relu": [60, 61, 62], "gelu": [80, 81, 82], "elu": [99, None, None], "mish": [98]})
    store_scores({"mish": [1, 2, 3], "tanh": [1, 2, 4], "relu": [5, 6, 7]}, name="other", model="vgg16")
    page = report(afbench)
    weak = {
        data["label"]: (data["weak"], 'fill="#ffffff"' in drawing)
        for data, drawing in series(figure(page, "study-time"))
    }
    assert weak == {
        "relu": ("", False),
        "gelu": ("", False),
        "elu": ("2 of 3 seeds diverged", True),
        "mish": ("1 of 3 seeds", True),
    }
    colours = {
        (data["label"], colour) for data, drawing in series(page) for colour in re.findall('stroke="(#.*?)"', drawing)
    }
    assert len(colours) == len({colour for _, colour in colours}) == 5


def test_18_curves_differ_with_and_without_colour():
    found = looks.assign(map(str, range(18))).values()
    assert len({(look.marker, look.dashes) for look in found}) == len({look.colour for look in found}) == 18


def test_only_the_reports_own_old_files_go(afbench):
    store_scores({"relu": [60, 61, 62], "gelu": [80, 81, 82]})
    store_scores({"relu": [60, 61, 62]}, name="other")
    report(afbench)
    for name in ("mine.pdf", "other-notes.tex"):
        Path("results/report", name).write_text("mine")
    report(afbench, "study", "--baseline", "gelu")
    left = {path.name for path in Path("results/report").iterdir() if not path.name.startswith("study-")}
    assert left == {"index.html", "mine.pdf", "other-notes.tex"}


def test_a_figure_is_no_wider_than_a_papers_text_so_that_its_type_keeps_its_size(afbench, full_grid):
    report(afbench, "cifar10", "--model", "vgg16", "--model", "resnet50", "--results", full_grid, "--output", "out")
    widths = [float(re.search(rb"MediaBox \[ 0 0 (\S+)", path.read_bytes())[1]) for path in Path("out").glob("*.pdf")]
    assert max(widths) == 5.5 * 72 and layout.FONT >= 8


@pytest.fixture(scope="module")
def full_report(full_grid, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    app(["report", "--results", str(full_grid), "--output", str(folder)], standalone_mode=False)
    return folder


@pytest.fixture
def reports(afbench, full_report):
    """The reports of a full grid, awkward labels, format 1, and speech, diverged and unfinished runs."""
    store_awkward_labels()
    afbench("report")
    afbench("report", "--results", ROOT / "tests/fixtures/format-1", "--output", "old")
    mathematics = {"name": "elu", "alpha": [0.5, 1], "label": "alpha"}, {"name": "prelu", "latex": r"$\alpha_0$-ReLU"}
    afbench.run("--results", "trained", **SPEECH, name="speech", activations=["relu", "gelu"], seeds=2)
    sweep = {"epochs": 2, "lr": [1e-3, 1e-2]}
    afbench.run("--results", "trained", activations=["relu", EXPLODES, *mathematics], seeds=2, train=sweep)
    afbench.run("--results", "trained", name="unfinished", seeds=3, train={"epochs": 3})
    next(Path("trained/trials").glob("digits-smallcnn-relu-2-*")).unlink()
    afbench("report", "--results", "trained")
    return [full_report, Path("results/report"), Path("old"), Path("trained/report")]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(afbench, reports):
    Path("published.tex").write_text(afbench("table", "--paper", "--format", "latex", "--results", "none").out)
    Path("compare.tex").write_text(afbench("compare", "--format", "latex", "--results", "trained").out)
    parts = [*Path().rglob("*.tex"), *reports[0].glob("*.tex")]
    body = "".join(path.read_text() + "\\clearpage\n" for path in parts)
    pictures = "".join(rf"\includegraphics[scale=0.5]{{{path}}}\par" + "\n" for path in reports[-1].glob("*.pdf"))
    for packages, more in (("booktabs", ""), ("booktabs,graphicx", pictures)):
        Path("main").write_text(
            rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}{more}\end{{document}}"
        )
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "./main"], capture_output=True, text=True, errors="replace"
        )
        assert done.returncode == 0 and len(parts) > 30, done.stdout[-2000:]
    assert "Overfull \\hbox" not in done.stdout


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_in_a_browser(reports, width):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, troubles = browser.new_context(offline=True, viewport={"width": width, "height": 800}).new_page(), []
        page.on("pageerror", troubles.append)
        page.on("request", lambda request: request.url.endswith("index.html") or troubles.append(request.url))
        for folder in reports:
            page.goto((folder / "index.html").absolute().as_uri())
            page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
            check_legibility(page)
            check_picking(page)
            check_reading(page)
            assert page.locator("b, i").count() == 0 and troubles == []
            if folder == reports[0]:
                check_sorting(page)
            if folder == reports[1]:
                assert set(AWKWARD) <= set(page.locator("td").all_text_contents())
                assert set(AWKWARD) <= set(page.locator(".legend button").all_text_contents())


def check_legibility(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    sizes = page.locator(".panels > svg").evaluate_all("all => all.map(svg => 8 * svg.getScreenCTM().a)")
    assert min(sizes) >= 10
    verdicts = page.locator("th", has_text=re.compile("^Verdict")).evaluate_all(
        "all => all.map(th => th.getBoundingClientRect().right)"
    )
    assert 0 < max(verdicts) <= page.viewport_size["width"]


def check_picking(page):
    button = page.locator(".legend button").first
    button.click()
    bright = page.locator("svg:not([data-about]) [data-series]:not(.faded)").evaluate_all(
        "all => all.map(each => JSON.parse(each.dataset.series).label)"
    )
    panels = page.locator("svg[data-about]:not(.faded)").evaluate_all("all => all.map(each => each.dataset.about)")
    assert set(bright) == {button.text_content()} and all(button.text_content() in about for about in panels)
    button.click()
    assert page.locator(".faded").count() == 0


def check_reading(page):
    panel = page.locator("figure", has_text="Training loss by").locator(".panels > svg").first
    panel.scroll_into_view_if_needed()
    page.wait_for_timeout(100)  # scrolling hides the reading
    across, down, _, value = json.loads(panel.locator("[data-series]").first.get_attribute("data-series"))["points"][-1]
    scale = panel.evaluate("svg => svg.getScreenCTM().a")
    panel.hover(position={"x": across * scale, "y": down * scale})
    shown = page.locator("#reading").inner_text()
    assert float(shown.partition("training loss: ")[2].split()[0]) == pytest.approx(value, rel=0.05)


def check_sorting(page):
    for title in ("cifar100: test accuracy", "cifar100: training time"):
        table = page.locator(".sheet", has_text=title).first
        for reverse in (True, False):
            table.locator("th button").nth(1).click()
            entries = [text.partition(" ")[0] for text in table.locator("td:nth-child(2)").all_text_contents()]
            assert entries == sorted(entries, reverse=reverse)
