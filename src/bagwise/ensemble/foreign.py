"""Store scikit-learn objects through skops, which loads only the types it is told to trust."""

import io
import itertools
import json
import zipfile
from collections.abc import Iterable
from typing import Any

from bagwise.errors import BagwiseError

# Trusted besides skops's defaults, which are scikit-learn's estimators and NumPy's arrays.
TRUSTED_TYPES = (
    "numpy.dtype",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
)


def dump_objects(objects: Any) -> bytes:
    """skops names nodes and files by memory address; here they are numbered, so bytes repeat."""
    import skops.io

    numbers, result = itertools.count(1), io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(skops.io.dumps(objects))) as old,
        zipfile.ZipFile(result, "w") as new,
    ):

        def renumber(node: dict[str, Any]) -> dict[str, Any]:
            if node.get("__class__") in ("KDTree", "BallTree"):
                for counter in node["content"]["content"][7:11]:  # of past queries
                    counter["content"] = "0"
            if "__loader__" in node:
                node["__id__"] = number = next(numbers)
                if "file" in node:
                    name = f"{number}.{node['file'].rpartition('.')[2]}"
                    new.writestr(zipfile.ZipInfo(name), old.read(node["file"]))
                    node["file"] = name
            return node

        schema = json.loads(old.read("schema.json"), object_hook=renumber)
        new.writestr(zipfile.ZipInfo("schema.json"), json.dumps(schema), zipfile.ZIP_DEFLATED)
    return result.getvalue()


def load_objects(data: bytes, trusted: Iterable[str]) -> Any:
    import skops.io
    from skops.io.exceptions import UntrustedTypesFoundException

    allowed = {*TRUSTED_TYPES, *trusted}
    try:
        return skops.io.loads(data, trusted=list(allowed))
    except UntrustedTypesFoundException:
        names = sorted(set(skops.io.get_untrusted_types(data=data)) - allowed)
        raise BagwiseError(
            f"The model holds types that are not trusted by default. If you trust its source, "
            f"load it with trusted={names}."
        ) from None
