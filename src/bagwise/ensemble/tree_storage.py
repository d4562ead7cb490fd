"""Trees as the arrays of a saved model. Kernels check no bounds, so loading checks them all."""

from collections.abc import Mapping

import numpy as np

from bagwise.ensemble.archive import require
from bagwise.ensemble.parallel import on_threads
from bagwise.ensemble.tree_members import Trees
from bagwise.tables.schema import Schema
from bagwise.trees.nodes import IS_CATEGORY, IS_SPLIT, NODE, RULE_BITS, Forest, link_children

_NODES_WORTH_A_THREAD = 2**14  # per tree


def tree_arrays(trees: Trees) -> dict[str, np.ndarray]:
    """Children are left out: the rules imply them."""
    forest = trees.forest
    return {
        "values": forest.nodes["value"],
        "rules": narrowed(forest.nodes["rule"]),
        "node_starts": forest.node_starts,
        "shares": forest.shares,
        "share_starts": forest.share_starts,
        "places": narrowed(forest.places),
        "decrease_at": narrowed(np.flatnonzero(trees.decrease)),
        "decrease": trees.decrease[trees.decrease != 0],
    }


def narrowed(whole_numbers: np.ndarray) -> np.ndarray:
    return whole_numbers.astype(np.min_scalar_type(whole_numbers.max(initial=0)))


def restore_trees(arrays: Mapping[str, np.ndarray], schema: Schema, n_classes: int) -> Trees:
    values, rules = arrays["values"], arrays["rules"]
    nodes = np.empty(len(rules), NODE)
    node_starts, share_starts = (
        arrays[f"{kind}_starts"].astype(np.intp) for kind in ("node", "share")
    )
    shares, places = arrays["shares"].astype(float), arrays["places"].astype(np.int32)
    n_trees, sizes = len(node_starts) - 1, np.diff(node_starts)
    require(
        n_trees > 0
        and values.shape == rules.shape == nodes.shape
        and node_starts.shape == share_starts.shape == (n_trees + 1,)
        and (node_starts[0], share_starts[0], node_starts[-1]) == (0, 0, len(nodes))
        and (sizes > 0).all()
        and (np.diff(share_starts) >= 0).all()
        and shares.shape == (share_starts[-1], n_classes)
        and (n_classes or not len(shares))
        and places.shape == (n_trees, schema.level_starts[-1]),
        "its arrays do not fit together",
    )
    decrease = np.zeros((n_trees, schema.n_columns))
    decrease.flat[arrays["decrease_at"]] = arrays["decrease"]
    forest = Forest(nodes, node_starts, shares, share_starts, schema.level_starts, places)
    trees = Trees(forest, decrease)

    def fill(_: None, tree: int) -> None:
        own, span = trees[tree : tree + 1].forest, slice(*node_starts[tree : tree + 2])
        own.nodes["value"], own.nodes["rule"] = values[span], rules[span]
        whole = link_children(own.nodes, np.empty(len(own.nodes) + 1, np.intp))
        require(whole, "its nodes do not form trees")
        _check_nodes(own)

    n_jobs = None if len(nodes) > _NODES_WORTH_A_THREAD * n_trees else 1
    list(on_threads(fill, None, range(n_trees), n_jobs))
    return trees


def _check_nodes(tree: Forest) -> None:
    rules, has_levels = tree.nodes["rule"], np.diff(tree.level_starts) > 0
    used = np.flatnonzero(np.bincount(np.minimum(rules, len(has_levels) << RULE_BITS))[1:]) + 1
    columns = used >> RULE_BITS
    require((columns < len(has_levels)).all() and (used & IS_SPLIT).all(), "a split has no column")
    require((has_levels[columns] == (used & IS_CATEGORY > 0)).all(), "a split misreads its column")
    require(not np.isnan(tree.nodes["value"]).any(), "a node has no value")
    n_mixed, n_classes = tree.shares.shape
    if n_classes:
        answers = tree.nodes["value"][rules == 0]
        known = (answers >= -n_mixed) & (answers < n_classes) & (answers == np.floor(answers))
        require(known.all(), "a leaf has no class")
