import os
import shutil
from string import ascii_uppercase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from bagwise.report import figures, page
from bagwise.report.results import SingleColumn

MARKUP = '</pre></title><img src="data:," onerror="document.title=1"><b>$x$ {{ 7 * 7 }}</b>'
PHONE, LAPTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 720}
SHAPES = {
    "3 columns in time order": {"timed": True},
    "1,000 columns, 26 classes": {
        "inputs": [f"column {j}" for j in range(1000)],
        "classes": ascii_uppercase,
    },
    "awkward names, 2 classes, one learner": {
        "inputs": [MARKUP, "W" * 200, "一"],
        "classes": [MARKUP, "优"],
        "target": "质量等级" + MARKUP,
        "models": ["m" * 50],
    },
}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Chromium on a machine whose only font is DejaVu Sans."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from matplotlib import font_manager
    from playwright.sync_api import sync_playwright

    folder = tmp_path_factory.mktemp("fonts")
    shutil.copy(font_manager.findfont("DejaVu Sans"), folder)
    config = folder / "fonts.conf"
    config.write_text(f"<fontconfig><dir>{folder}</dir><cachedir>{folder}</cachedir></fontconfig>")
    with sync_playwright() as playwright:
        environment = os.environ | {"FONTCONFIG_FILE": str(config)}
        yield playwright.chromium.launch(executable_path=chromium, env=environment)


@pytest.fixture(scope="module")
def opened(browser, make_study, tmp_path_factory):
    """Each shape's report in a tab, with everything it requested or complained of."""
    tabs = {}
    for name, shape in SHAPES.items():
        study = make_study(**shape)
        leak = SingleColumn(column=study.data.columns[0].name, error=0, baseline=0.5)
        study.explanation.single_columns = [leak]
        file = tmp_path_factory.mktemp("page") / "report.html"
        file.write_text(page.render(study, figures.draw(study)), encoding="utf-8")
        tab, events = browser.new_page(offline=True), []
        tab.on("request", lambda request, events=events: events.append(request.url))
        tab.on("console", lambda message, events=events: events.append(message.text))
        tab.goto(file.as_uri())
        tab.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        tabs[name] = tab, [e for e in events if e != file.as_uri() and not e.startswith("data:")]
    return tabs


@pytest.mark.parametrize("shape", SHAPES)
def test_the_page_is_whole_by_itself(opened, shape):
    tab, events = opened[shape]
    assert events == []
    widths = tab.evaluate("[...document.images].map(image => image.alt && image.naturalWidth)")
    assert len(widths) >= 7
    assert all(widths)
    targets = tab.evaluate("[...document.links].map(a => !!document.querySelector(a.hash))")
    assert len(targets) >= 8
    assert all(targets)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("screen", [PHONE, LAPTOP], ids=["phone", "laptop"])
def test_the_page_fits_the_screen(opened, shape, screen):
    tab, _ = opened[shape]
    tab.set_viewport_size(screen)
    assert tab.evaluate("document.documentElement.scrollWidth") == screen["width"]
    assert tab.evaluate("Math.min(...[...document.images].map(image => image.width))") > 330


def test_the_answer_and_its_warning_come_first(opened):
    tab, _ = opened["3 columns in time order"]
    tab.set_viewport_size(PHONE)
    for selector in ("h1", ".caution", ".points dd"):
        box = tab.locator(selector).first.bounding_box()
        assert box["y"] + box["height"] < PHONE["height"]
    sections = tab.evaluate("[...document.querySelectorAll('section')].map(s => s.id)")
    assert " ".join(sections) == (
        "answer findings curves variance importance dependence mistakes data reproduce words"
    )


def test_names_stay_text(opened):
    tab, _ = opened["awkward names, 2 classes, one learner"]
    assert MARKUP in tab.title()
    assert MARKUP in tab.inner_text("h1")
    assert tab.locator("[onerror], script").count() == 0
    advice = YAML(typ="safe").load(tab.inner_text("#finding-1 pre"))
    assert advice == {"data": {"exclude": [MARKUP]}}


def test_chinese_text_is_drawn_in_the_pages_own_font(opened):
    tab, _ = opened["awkward names, 2 classes, one learner"]
    tab.evaluate("document.fonts.ready")
    tools = tab.context.new_cdp_session(tab)
    tools.send("DOM.enable")
    tools.send("CSS.enable")
    root = tools.send("DOM.getDocument")["root"]["nodeId"]
    headline = tools.send("DOM.querySelector", {"nodeId": root, "selector": "h1"})
    used = tools.send("CSS.getPlatformFontsForNode", headline)["fonts"]
    assert [font["glyphCount"] for font in used if font["isCustomFont"]] == [len("质量等级")]


@settings(max_examples=60)
@given(
    st.text(max_size=8) | st.sampled_from(["no", "1e3", "010", "2024-01-01", "a: b", "? x", "${a}"])
)
def test_any_name_in_advice_reads_back_as_itself(name):
    change = {"importance": {"groups": {name: [name, "other"]}}}
    assert YAML(typ="safe").load(page.as_yaml(change)) == change
