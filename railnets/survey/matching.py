"""Pairing the objects of two photos, or of two surveys.

GPS error moves all of a photo's objects alike. So the shift that most pairs agree on is found
first, and what remains must be far smaller than that error. This keeps neighbours apart.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

_TWIST = 0.05  # what errors of heading and height add, per metre from the pair that set the shift
_MOST_SHIFTS = 200
_NEVER = 1e9


class Spots(NamedTuple):
    places: np.ndarray  # (n, 2), in metres
    lengths: np.ndarray
    labels: np.ndarray
    doubts: np.ndarray  # how far each may be off, beyond the shift that they share
    whole: np.ndarray  # False where a picture's edge cuts the object


def match(first: Spots, second: Spots, reach: float) -> tuple[list[tuple[int, int]], np.ndarray]:
    """The pairs of indices, and the shift of up to `reach` from the first's to the second's."""
    widest = reach + sum((one.lengths / 2 + one.doubts).max(initial=0) for one in (first, second))
    near = KDTree(first.places).sparse_distance_matrix(
        KDTree(second.places), widest + 1, output_type="ndarray"
    )
    i, j = near["i"], near["j"]
    offsets, lengths = second.places[j] - first.places[i], (first.lengths[i], second.lengths[j])
    whole, same = first.whole[i] & second.whole[j], first.labels[i] == second.labels[j]
    longer, shorter = np.maximum(*lengths), np.minimum(*lengths)
    doubts, sizes = first.doubts[i] + second.doubts[j], np.linalg.norm(offsets, axis=1)
    # A cut moves the centre by up to half the object.
    slack = np.maximum(0.75, shorter / 4) + doubts + np.where(whole, 0, longer / 2)
    alike = ~whole | (longer < np.where(same, 2.5, 1.4) * shorter + doubts)
    alike &= sizes <= np.maximum(reach + doubts + ~whole * longer / 2, slack)

    def misfit(shift: np.ndarray, anchor: np.ndarray | None) -> np.ndarray:
        """Below 1 for the pairs that the shift explains. Another class must fit twice as well."""
        away = 0 if anchor is None else np.linalg.norm(first.places[i] - anchor, axis=1)
        allowed = (slack + np.minimum(_TWIST * away, reach / 2)) * np.where(same, 1, 0.5)
        return np.where(alike, np.linalg.norm(offsets - shift, axis=1) / allowed, _NEVER)

    def support(guess: tuple[np.ndarray, np.ndarray | None]) -> float:
        fit = (1.5 - misfit(*guess)) * (misfit(*guess) < 1)
        np.maximum.at(best := np.zeros(len(first.places)), i, fit)
        return best.sum() - 0.4 * float(np.linalg.norm(guess[0])) / max(reach, 1e-9)

    usable = np.flatnonzero(same & alike)
    usable = usable[:: 1 + len(usable) // _MOST_SHIFTS]
    limited = offsets * np.minimum(1, reach / sizes.clip(min=1e-9))[:, None]
    guesses = [(limited[at], first.places[i[at]]) for at in usable]
    shift, anchor = max([(np.zeros(2), None), *guesses], key=support)

    fits = (cost := misfit(shift, anchor)) < 1
    (rows, i_at), (columns, j_at) = (np.unique(k[fits], return_inverse=True) for k in (i, j))
    costs = np.full((len(rows), len(columns)), _NEVER)
    costs[i_at, j_at] = cost[fits] + ~same[fits]
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return [(int(rows[a]), int(columns[b])) for a, b in pairs if costs[a, b] < _NEVER], shift
