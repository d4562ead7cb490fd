"""What a check on a study gives."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Finding:
    title: str
    evidence: str
    advice: str
    change: dict[str, Any] = field(default_factory=dict)  # the keys to set in params.yaml
    serious: bool = False  # the answer cannot be taken at face value


Outcome = Finding | str | None  # a finding, an all-clear, or a check that does not apply
