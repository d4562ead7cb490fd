"""What bootstrap-train hands on besides the models: their params, searches and held-out votes."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from bagwise.ensemble.voting import Votes
from bagwise.pipeline import paths, stored
from bagwise.pipeline.model_params import Model, schema_of
from bagwise.report.results import Result, Tuning

RECORD = paths.TRAINING / "record.json"  # written last, so it vouches for the rest

# "earlier" votes are the OOB or cross-validated votes of the fit that predicts the last fifth.
Kind = Literal["cv", "last_fifth", "earlier"]


class Trained(Result):
    params: dict[str, Any]
    tuning: Tuning | None

    @property
    def spec(self) -> Model:
        """The params, with the values that a search chose."""
        chosen = self.tuning.chosen if self.tuning else {}
        return schema_of(self.params["method"], self.params["learner"])(**self.params | chosen)


class Record(Result):
    models: dict[str, Trained]
    block_size: int | None
    block_gap: int
    recipe: str | None = None  # the digest of the one that made the inputs; older records lack it

    @property
    def blocks(self) -> dict[str, Any]:
        return {"block_size": self.block_size, "block_gap": self.block_gap}


def load_record() -> Record:
    return stored.read(Record, RECORD)


def save_votes(name: str, kind: Kind, votes: Votes) -> None:
    np.savez(_votes_file(name, kind), **votes._asdict())


def load_votes(name: str, kind: Kind) -> Votes:
    with np.load(_votes_file(name, kind)) as arrays:
        return Votes(**arrays)


def _votes_file(name: str, kind: Kind) -> Path:
    return paths.TRAINING / f"{name}.{kind}.npz"
