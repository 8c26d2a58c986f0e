"""Moves the fewest groups that bring the sets as near to their sizes as the groups allow."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.optimize import Bounds, LinearConstraint, milp

from caseline.core.settings.split import SETS

_PAIRS = [(source, target) for source in range(3) for target in range(3) if source != target]


def repair(groups: pl.DataFrame, needs: Sequence[int], targets: Sequence[int]) -> pl.DataFrame:
    """Solve for how many groups of each size move between each pair of sets."""
    size, place = groups["size"].to_numpy(), groups["set"].to_physical().to_numpy().copy()
    sizes = np.unique(size)
    held = np.array([[np.sum((size == s) & (place == p)) for p in range(3)] for s in sizes])
    leaving = np.array([[p == source for source, _ in _PAIRS] for p in range(3)], dtype=int)
    flow = np.array([[p == target for _, target in _PAIRS] for p in range(3)], dtype=int) - leaving
    gain, now = np.kron(sizes, flow), sizes @ held
    # After the moves come three variables for each set's error, and three for its being left empty.
    moves, eye, zero = gain.shape[1], np.eye(3), np.zeros((3, 3))
    lacking = np.array(needs) - now
    constraints = [
        LinearConstraint(np.hstack([np.kron(np.eye(len(sizes)), leaving), np.zeros((held.size, 6))]), ub=held.ravel()),
        LinearConstraint(np.hstack([gain, eye, zero]), lb=lacking),
        LinearConstraint(np.hstack([gain, -eye, zero]), ub=lacking),
        LinearConstraint(
            np.hstack([gain, zero, eye]),
            lb=np.sign(needs) - now,
            ub=np.where(np.array(targets) > 0, np.inf, -now),
        ),
    ]
    unit = min(len(size), 1000) + 1
    cost = np.concatenate([np.ones(moves), np.full(3, unit), np.array([3, 1, 2]) * 4.0 * unit * size.max()])
    options = {"node_limit": 2000, "mip_rel_gap": 0}
    solution = milp(cost, integrality=1, bounds=Bounds(0), constraints=constraints, options=options)
    if solution.x is None:
        return groups
    before = place.copy()
    for s, counts in zip(sizes, np.rint(solution.x[:moves]).astype(int).reshape(-1, 6), strict=True):
        for (source, target), count in zip(_PAIRS, counts, strict=True):
            place[np.flatnonzero((size == s) & (before == source) & (place == source))[:count]] = target
    return groups.with_columns(set=pl.Series(SETS, dtype=groups["set"].dtype)[place])
