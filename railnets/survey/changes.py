"""Against an earlier survey. A detector misses things, so nothing leaves the list by itself."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import shapely

from railnets.survey.entries import CLEARED, NEW, NOT_COVERED, NOT_SEEN, STILL_THERE, Entry
from railnets.survey.ground import Map
from railnets.survey.looking import Seen
from railnets.survey.matching import Spots, match
from railnets.survey.views import View


def _places(entries: list[Entry], plan: Map) -> np.ndarray:
    return plan.metres(np.array([entry.place for entry in entries]).reshape(-1, 2))


def _spots(entries: list[Entry], plan: Map) -> Spots:
    lengths = np.array([max(entry.size_m or [1]) for entry in entries])
    labels, count = np.array([entry.label for entry in entries]), len(entries)
    # Each place is a mean over its own photos, so their errors are not quite shared.
    return Spots(_places(entries, plan), lengths, labels, np.full(count, 0.5), np.ones(count, bool))


def carry_over(
    entries: list[Entry],
    earlier: list[Entry],
    cleared: Collection[int],
    plan: Map | None,
    reach: float,
) -> list[Entry]:
    """Give `entries` their status, and their old id. Returns the earlier ones that are missing."""
    by_photo, missing = defaultdict(list), [old for old in earlier if old.status != CLEARED]
    for entry in entries:
        entry.status = NEW
        if entry.place:
            by_photo[entry.photos[0]].append(entry)
    if plan and (placed := [old for old in missing if old.place]):
        old_spots, free = _spots(placed, plan), np.ones(len(placed), bool)
        free &= np.isfinite(old_spots.places).all(1)
        for own in by_photo.values():
            left = np.flatnonzero(free)
            spots = Spots(*(column[left] for column in old_spots))
            for a, b in match(spots, _spots(own, plan), reach)[0]:
                own[b].status, own[b].id, free[left[a]] = STILL_THERE, placed[left[a]].id, False
    found = {entry.id for entry in entries if entry.status == STILL_THERE}
    return [
        replace(old, status=CLEARED if old.id in cleared else NOT_COVERED)
        for old in missing
        if old.id not in found
    ]


def find_cover(
    missing: list[Entry], seen: list[tuple[View, Seen]], plan: Map, gps_error: float
) -> dict[int, list[tuple[Entry, np.ndarray]]]:
    """Mark those as not seen whose place a view shows. Returns them with their box, by the index
    of the view that has it nearest to its middle."""
    placed = [n for n, (view, _) in enumerate(seen) if view.ground.placed]
    areas = [seen[n][0].ground.shape(seen[n][1].ground) for n in placed]
    tree, by_view = shapely.STRtree(areas), defaultdict(list)
    for entry in (one for one in missing if one.place and one.status == NOT_COVERED):
        point = shapely.points(place := _places([entry], plan)[0])
        if not len(covering := tree.query(point, "within")):
            continue
        index = placed[max(covering, key=lambda n: areas[n].boundary.distance(point))]
        ground, entry.status = seen[index][0].ground, NOT_SEEN
        middle, beside = ground.pixels(np.array([place, place + np.array([1, 0])]))
        half = (max(entry.size_m or [2]) / 2 + gps_error) * np.linalg.norm(beside - middle)
        by_view[index].append((entry, np.concatenate((middle - half, middle + half))))
    return by_view
