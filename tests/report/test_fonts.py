import io

from fontTools.ttLib import TTFont
from hypothesis import given
from hypothesis import strategies as st

from bagwise.report import fonts


@given(st.text("iW _质$\n", max_size=120), st.integers(1, 3))
def test_wrapped_text_fits_and_keeps_both_ends(text, most):
    lines = fonts.wrap(text, 1.5, 9, most)
    assert len(lines) <= most
    assert all(fonts.width(line, 9) <= 1.5 + 1e-9 for line in lines)
    start, cut, end = "".join("".join(lines).split()).partition("…")
    letters = "".join(text.split())
    assert letters.startswith(start) and letters.endswith(end)
    assert cut or start == letters


def test_the_page_font_holds_only_the_characters_in_use():
    font = TTFont(io.BytesIO(fonts.web_font("PM2.5 质量 ρ かな")))
    assert set(map(chr, font.getBestCmap())) == set("质量かな")


def test_latin_and_greek_text_needs_no_second_font():
    text = "“Größe” ρσ² · 1 − R²…"
    assert fonts.web_font(text) is None
    assert fonts.families(text) == [fonts.LATIN]
