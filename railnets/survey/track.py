"""The track, and each hazard's distance from it."""

import json
import math
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from railnets.errors import UserError, existing
from railnets.survey.ground import Map
from railnets.survey.hazards import Hazard, Sighting
from railnets.survey.looking import Seen
from railnets.survey.views import View

# In metres. A picture without a scale counts as this wide.
_NOMINAL_WIDTH = 120.0
_SHORTEST_PIECE, _LONGEST_GAP, _STRETCH = 3.0, 40.0, 15.0
_IN_LINE = math.cos(math.radians(20))
_SHARED_ANGLE = 20.0  # track that is seen at a flatter angle serves only its own photo
_FARTHEST_LINE = 2000.0


def _heading(piece: Any, end: Any, unit: float) -> tuple[np.ndarray, np.ndarray, float] | None:
    """The middle, direction and width of a piece near its `end`, unless it has no direction."""
    stretch = piece & end.buffer(_STRETCH * unit, quad_segs=4)
    corners = shapely.get_coordinates(shapely.oriented_envelope(stretch))
    if len(corners) < 4:
        return None
    across, along = sorted(np.diff(corners[:3], axis=0), key=np.linalg.norm)
    length, width = float(np.linalg.norm(along)), float(np.linalg.norm(across))
    return (corners[:4].mean(0), along / length, width) if length > 1.3 * width else None


def _points_at(heading: Any, place: np.ndarray) -> bool:
    middle, direction, _ = heading
    return abs(direction @ (place - middle)) > _IN_LINE * np.linalg.norm(place - middle)


def _bridges(pieces: np.ndarray, unit: float) -> Iterator[Any]:
    """Only between pieces in line with each other, so the ground between two tracks stays free."""
    for a, b in shapely.STRtree(pieces).query(pieces, "dwithin", _LONGEST_GAP * unit).T:
        if a >= b:
            continue
        pair = pieces[[a, b]]
        ends = shapely.points(shapely.get_coordinates(shapely.shortest_line(*pair)))
        headings = [_heading(*own, unit) for own in zip(pair, ends, strict=True)]
        middles = [
            np.array((piece & end.buffer(_STRETCH * unit)).centroid.coords[0])
            for piece, end in zip(pair, ends, strict=True)
        ]
        known = [(one, far) for one, far in zip(headings, middles[::-1], strict=True) if one]
        if known and all(_points_at(one, far) for one, far in known):
            reach = 1.5 * max(one[2] for one, _ in known)
            yield shapely.union_all(pair & shapely.buffer(ends, reach)).convex_hull


def bridged(track: Any, unit: float = 1.0) -> Any:
    """Without specks, and with its gaps closed. `unit` is a metre in the track's coordinates."""
    pieces = shapely.get_parts(track.buffer(0))
    pieces = pieces[2 * shapely.minimum_bounding_radius(pieces) >= _SHORTEST_PIECE * unit]
    return shapely.union_all([*pieces, *_bridges(pieces, unit)])


def read_line(path: Path, plan: Map | None) -> Any:
    try:
        content = json.dumps(json.loads(existing(path).read_bytes()))
        parts = shapely.get_parts(shapely.get_parts(shapely.from_geojson(content)))
    except (ValueError, RecursionError, shapely.errors.GEOSException) as error:
        raise UserError(f"{path} is not GeoJSON ({error}). Export the track as GeoJSON.") from error
    line = shapely.GeometryCollection(list(parts[shapely.get_dimensions(parts) > 0]))
    if line.is_empty or (abs(shapely.get_coordinates(line)) > (180, 90)).any():
        raise UserError(f"{path} holds no line in degrees. Export it in WGS 84 (EPSG:4326).")
    if plan is None:
        raise UserError(f"No photo has a place on the map, so {path} cannot be used. Leave it out.")
    return shapely.transform(line, plan.metres)


class Distance(NamedTuple):
    value: float | None  # in the units of the hazard's ground
    doubt: str = ""  # why the track may be nearer than that


class Track:
    """`whole` is on the map: the user's line, or else all photos' masks together."""

    def __init__(self, seen: dict[str, tuple[View, Seen]], line: Any, gps_error: float) -> None:
        self.seen, self.is_line, self.reach = seen, line is not None, 2 * gps_error
        self._own: dict[str, Any] = {}
        placed = [(view, own) for view, own in seen.values() if view.ground.placed]
        if self.is_line:
            flown = shapely.GeometryCollection([view.ground.footprint for view, _ in placed])
            self.whole = line & flown.envelope.buffer(_FARTHEST_LINE)
            if placed and self.whole.is_empty:
                raise UserError(
                    "The track line lies far from every photo. Check that it gives longitude "
                    "before latitude."
                )
        else:
            parts = [view.ground.shape(own.track, _SHARED_ANGLE) for view, own in placed]
            self.whole = bridged(shapely.union_all(shapely.simplify(parts, 0.03)))

    def _unit(self, view: View) -> float:
        return 1.0 if view.ground.scaled else max(view.ground.size) / _NOMINAL_WIDTH

    def _in(self, view: View) -> tuple[Any, Any]:
        """The track that a view shows, and the rest of it, beyond the view."""
        if view.key not in self._own:
            ground, beyond = view.ground, shapely.Polygon()
            if ground.placed:
                around = ground.footprint.buffer(ground.footprint.length / 4)
                beyond = (self.whole & around) - ground.footprint
            own = bridged(ground.shape(self.seen[view.key][1].track), self._unit(view))
            self._own[view.key] = own, beyond
        return self._own[view.key]

    def _nearest(self, one: Sighting) -> tuple[Any, bool]:
        """The track to measure from, and whether it is the photo's own, which has no GPS error."""
        if self.is_line and one.view.ground.placed:
            return self.whole, False
        own, beyond = self._in(one.view)
        near, far, anywhere = np.nan_to_num(
            shapely.distance(one.shape, [own, beyond, self.whole]), nan=np.inf
        )
        if not one.view.ground.placed:
            return own, True
        if (
            anywhere < min(near, far) - self.reach
            and anywhere < one.view.ground.footprint.length / 4
        ):
            return self.whole, False  # this photo's mask missed a part that others have
        return (own, True) if near <= far else (beyond, False)

    def distance(self, hazard: Hazard) -> Distance:
        options = [(one, *self._nearest(one)) for one in hazard.clearest if one.shape]
        options = [option for option in options if not option[1].is_empty]
        if not (options := [option for option in options if option[2]] or options):
            return Distance(None, "No track was found near it." if hazard.best.shape else "")
        steepest = max(one.angle for one, _, _ in options)
        options = [option for option in options if option[0].angle > steepest - 15]
        lengths = [one.shape.distance(track) for one, track, _ in options]
        # Of a hazard that every photo cuts, the nearest piece counts.
        value = statistics.median_low(lengths) if hazard.best.whole else min(lengths)
        one, track, _ = options[lengths.index(value)]
        if self.is_line and hazard.placed:
            moved = shapely.transform(one.shape, lambda points: points + hazard.place - one.place)
            return Distance(moved.distance(track) if one.whole else value)
        unit = self._unit(one.view)
        if value > _SHORTEST_PIECE * unit:
            end = shapely.get_point(shapely.shortest_line(track, one.shape), 0)
            heading = _heading(track | self._in(one.view)[0], end, unit)
            if heading and _points_at(heading, one.place):
                return Distance(value, "It lies in line with a loose end of the track's mask.")
        return Distance(value)
