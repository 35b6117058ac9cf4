import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from auditor.report import charts as c
from auditor.report.charts.canvas import cut, width_of, wrapped
from auditor.report.charts.drawing import draw
from auditor.report.charts.scale import AxisScale
from auditor.report.charts.xy import LabelPlacer, sample_line
from tests.report.figures import CHARTS, LONG, interval

SVG = "{http://www.w3.org/2000/svg}"


def drawn(chart):
    return str(draw(c.Figure(chart, "Caption", "What it shows")))


def panels(chart):
    return list(ElementTree.fromstring(f"<all>{drawn(chart)}</all>").iter(f"{SVG}svg"))


@pytest.mark.parametrize("name", CHARTS)
def test_a_figure_repeats_and_has_alt_text_and_no_ids(name):
    html = drawn(CHARTS[name])
    assert html == drawn(pickle.loads(pickle.dumps(CHARTS[name])))
    assert "<title>What it shows</title>" in html
    assert " id=" not in html and not re.search(r"\bnan\b", html)


@pytest.mark.parametrize("name", CHARTS)
def test_level_text_stays_inside_and_apart(name):
    for svg in panels(CHARTS[name]):
        _, _, width, height = map(float, svg.get("viewBox").split())
        boxes = []
        for text in svg.iter(f"{SVG}text"):
            if not text.get("transform"):
                x, y, size = float(text.get("x")), float(text.get("y")), float(text.get("font-size", 7.5))
                right = x + width_of(text.text, bool(text.get("font-weight")), size)
                assert x > -0.1 and right < width + 0.1 and 0.7 * size < y <= height, text.text
                assert not any(x < r and left < right and abs(y - level) < 0.8 * size for left, r, level in boxes)
                boxes.append((x, right, y))


def test_users_text_stays_text():
    html = drawn(CHARTS["forest"])
    assert ">$10k-$20k<" in html and ">&lt;18<" in html and ">女性<" in html and "<b>" not in html
    assert ">عربي</span>" in html  # set as HTML, where its letters join


def test_a_missing_value_breaks_the_line():
    html = drawn(c.XY([c.Panel("", [c.Line(range(5), [1, 2, None, 2, 1])])]))
    (path,) = re.findall(r'd="([^"]*)" stroke="#1f5fb0', html)
    assert path.count("M") == path.count("L") == 2


def test_a_long_forest_is_cut_into_pieces_that_fit_a_page():
    pieces = panels(c.Forest([c.ForestRow(f"row {n}", [interval(n)]) for n in range(120)], [c.ForestPanel("Recall")]))
    assert max(float(svg.get("viewBox").split()[3]) for svg in pieces) < 600
    assert sum(text.text.startswith("row") for svg in pieces for text in svg.iter(f"{SVG}text")) == 120


@pytest.mark.parametrize("seed", range(10))
def test_no_line_crosses_a_label(seed):
    random = np.random.default_rng(seed)
    lines = [np.column_stack([np.linspace(0, 200, 6), random.uniform(0, 150, 6)]) for _ in range(3)]
    placer = LabelPlacer((0, 0, 200, 150), [sample_line(line) for line in lines])
    spots = [find(layer, 30, 8, []) for layer in range(3) for find in (placer.beside, placer.apart)]
    centres = [(spot.x, spot.y) for spot in spots if spot]
    ink = np.vstack([sample_line(line, 0.1) for line in lines + [spot.leader for spot in spots[1::2] if spot]])
    assert centres
    assert not any((np.abs(ink - centre) < (15, 4)).all(axis=1).any() for centre in centres)


@pytest.mark.parametrize(
    ("axis", "values", "expected"),
    [
        (c.Axis(kind="percent", limits=(0, 1)), [0.3], ["0%", "20%", "40%", "60%", "80%", "100%"]),
        (c.Axis(kind="log"), [1, 1000, 0], ["1", "10", "100", "1,000"]),
        (c.Axis(kind="date"), ["2022-12-01", "2026-02-01"], ["2023", "2024", "2025", "2026"]),
        (c.Axis(), [-1e6, 1e6], ["−1.0m", "−0.5m", "0.0", "0.5m", "1.0m"]),
        (c.Axis(kind="category"), ["b", "a", "b"], ["b", "a"]),
    ],
)
def test_ticks(axis, values, expected):
    assert [text for _, text in AxisScale(axis, values, 0, 180).ticks] == expected


def test_long_names_keep_their_ends():
    assert cut(LONG, 100).endswith("2025") and width_of(cut(LONG, 100)) <= 100
    assert all(width_of(line) <= 100 for line in wrapped(LONG, 100))


@pytest.mark.parametrize("largest", np.linspace(0.05, 1, 20))
def test_the_darkest_cell_is_opaque(largest):
    assert 'fill="#1f5fb0"/>' in drawn(c.Heatmap(["a"], ["a"], [[largest]], [["1"]]))


def test_a_tall_forest_is_cut_at_a_heading():
    groups = [[c.Heading(name), *(c.ForestRow(name.lower(), [interval(n)]) for n in range(10))] for name in "ABC"]
    pieces = panels(c.Forest([row for group in groups for row in group], [c.ForestPanel("Recall")]))
    names = [{text.text for text in svg.iter(f"{SVG}text")} & set("ABCabc") for svg in pieces]
    assert names == [set("AaBb"), set("Cc")]
