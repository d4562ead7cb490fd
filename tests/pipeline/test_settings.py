import pytest

from bagwise import BagwiseError
from bagwise.pipeline import settings


@pytest.mark.parametrize(
    ("setting", "key", "value"),
    [
        ("test_sheet=2024", "test_sheet", "2024"),
        ("sheet=Q1: sales", "sheet", "Q1: sales"),
        ("sheet='010'", "sheet", "010"),
        ("data.groups=Order #", "groups", "Order #"),
        ("separator=|", "separator", "|"),
        ("header=false", "header", False),
        ("missing=[-999, NA]", "missing", [-999, "NA"]),
    ],
)
def test_names_stay_text_and_the_rest_is_yaml(setting, key, value):
    found, text = settings.split(setting)
    assert (found, settings.value(found, text)) == (key, value)


@pytest.mark.parametrize("text", ["[1", "[{column: day, min: 2024-02-30}]"])
def test_bad_yaml_is_refused(text):
    with pytest.raises(BagwiseError, match="not valid YAML"):
        settings.value("filters", text)
