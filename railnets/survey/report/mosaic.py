"""The ground of the map, pieced together from small copies of the survey's own pictures."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from railnets.io.drawing import as_jpeg
from railnets.io.resizing import rescale
from railnets.survey.flight.view import View

_THUMBNAIL_SIDE = 1024
_TILE = 256  # pixels
_MOST_PIXELS = 2**24  # of the whole map, which keeps the page small enough to open
_KNOTS = 33  # along a tile's side, between which the projection is taken to be straight
_EMPTY = (246, 248, 250)  # the page's own background
_QUALITY = 70


class Tile(NamedTuple):
    """A square of the map, by its north-western corner, in metres."""

    west: float
    north: float
    side: float
    jpeg: bytes


def thumbnail(picture: np.ndarray) -> bytes:
    """What the map needs of an RGB picture."""
    step = max(1, max(picture.shape) // (2 * _THUMBNAIL_SIDE))
    picture = picture[::step, ::step]  # skipping is quicker than averaging
    small = rescale(picture, min(1, _THUMBNAIL_SIDE / max(picture.shape)))
    return as_jpeg(small, _QUALITY)


def _warped(picture: np.ndarray, view: View, corner: np.ndarray, side: float) -> np.ndarray:
    steps = np.linspace(0, side, _KNOTS)
    knots = corner + np.stack(np.meshgrid(steps, -steps), -1).reshape(-1, 2)
    sources = view.ground.pixels(knots) / view.ground.size * picture.shape[1::-1] - 0.5
    sources = np.nan_to_num(sources).clip(-1e4, 1e4).astype(np.float32).reshape(_KNOTS, _KNOTS, 2)
    cell = (_KNOTS - 1) / _TILE
    to_knots = np.array([[cell, 0, cell / 2], [0, cell, cell / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    sources = cv2.warpAffine(sources, to_knots, (_TILE, _TILE), flags=flags)
    return cv2.remap(picture, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _inside(area: shapely.Geometry, corner: np.ndarray, side: float) -> np.ndarray:
    mask = np.zeros((_TILE, _TILE), np.uint8)
    rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(area)))
    outlines = [
        ((ring - corner) * (1, -1) * _TILE / side).round().astype(np.int32) for ring in rings
    ]
    return cv2.fillPoly(mask, outlines, [1]).view(bool)


def _side(areas: Mapping[View, shapely.Geometry]) -> float:
    """Of a tile, in metres: as sharp as the thumbnails, unless that would make too many."""
    widths = [(view.ground.resolution or 0) * max(view.ground.size) for view in areas]
    side = max(1.0, float(np.median(widths)) * _TILE / _THUMBNAIL_SIDE)
    ground = shapely.union_all(shapely.convex_hull(list(areas.values())))
    while ground.buffer(side / 2, quad_segs=2).area * (_TILE / side) ** 2 > _MOST_PIXELS:
        side *= 1.25
    return side


def mosaic(
    areas: Mapping[View, shapely.Geometry], thumbnails: Callable[[View], bytes | None]
) -> Iterator[Tile]:
    """Tiles where there is ground. Each is filled from the views whose middles are nearest."""

    @lru_cache(8)
    def decoded(view: View) -> np.ndarray | None:
        jpeg = thumbnails(view)
        return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB) if jpeg else None

    side, by_tile = _side(areas), defaultdict(list)
    for view, area in areas.items():
        west, south, east, north = (math.floor(edge / side) for edge in area.bounds)
        for column, row in np.ndindex(east - west + 1, north - south + 1):
            by_tile[west + column, south + row + 1].append(view)
    middles = {view: area.centroid.coords[0] for view, area in areas.items()}
    for cell, views in by_tile.items():
        corner = side * np.array(cell)
        middle = corner + np.array([side, -side]) / 2
        tile, empty = np.full((_TILE, _TILE, 3), _EMPTY, np.uint8), np.ones((_TILE, _TILE), bool)
        for view in sorted(views, key=lambda view: math.dist(middles[view], middle)):
            fresh = empty & _inside(areas[view], corner, side)
            picture = decoded(view) if fresh.any() else None
            if picture is not None:
                cv2.copyTo(_warped(picture, view, corner, side), fresh.view(np.uint8), tile)
                empty &= ~fresh
            if not empty.any():
                break
        if not empty.all():
            yield Tile(corner[0], corner[1], side, as_jpeg(tile, _QUALITY))
