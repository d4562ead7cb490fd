"""Read the `--set KEY=VALUE` options of `bagwise init` and `bagwise predict`."""

from typing import Any

from ruamel.yaml import YAML, YAMLError

from bagwise.errors import BagwiseError

# Always text, though YAML would read 2024, `Q1: sales` or `#2` as something else.
TEXT = ("sheet", "test_sheet", "test_file", "encoding", "groups")


def split(setting: str) -> tuple[str, str]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise BagwiseError(f"--set {setting}: write KEY=VALUE, such as --set date_order=dmy.")
    return key.removeprefix("data."), text


def value(key: str, text: str) -> Any:
    """The text as params.yaml would read it."""
    is_mark = len(text) == 1 and not text.isalnum()  # such as a separator
    if is_mark or (key in TEXT and text and not text.startswith(("'", '"'))):
        return text
    try:
        return YAML(typ="safe").load(text)
    except (YAMLError, ValueError) as error:  # ValueError: a date such as 2024-02-30
        raise BagwiseError(f"--set {key}={text}: the value is not valid YAML. Quote it.") from error
