"""Which detection finds which object, by the rules of COCO's evaluation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic_core import from_json

from booteval.arrays import Bools, Floats, Indices, Ints
from booteval.kernels.compiler import kernel
from booteval.metrics.ragged import spans


@dataclass(frozen=True)
class Candidates:
    """For each detection, the objects of its class in its image: a run of those, which are in order."""

    first: Indices
    size: Indices

    def box_overlaps(self, boxes: Floats, objects: Floats, crowd: Bools) -> Floats:
        """Each pair's intersection over union, or with a crowd over the detection. Boxes are `[x, y, w, h]`."""
        pairs = spans(self.first, self.size)
        a, b = np.repeat(boxes, self.size, axis=0).T, objects[pairs].T
        width, height = np.maximum(np.minimum(a[:2] + a[2:], b[:2] + b[2:]) - np.maximum(a[:2], b[:2]), 0)
        common, area = width * height, a[2] * a[3]
        union = np.where(crowd[pairs], area, area + b[2] * b[3] - common)
        overlaps: Floats = np.divide(common, union, out=np.zeros(len(common)), where=common > 0)
        return overlaps

    def mask_overlaps(self, masks: list[Any], objects: list[Any], crowd: Bools) -> Floats:
        """The same for masks, as `run_lengths` gives them."""
        from pycocotools.mask import iou

        rows = np.flatnonzero(self.size)
        parts = [np.empty(0)]
        for cell in np.split(rows, np.flatnonzero(np.diff(self.first[rows])) + 1) if len(rows) else ():
            span = slice(self.first[cell[0]], self.first[cell[0]] + self.size[cell[0]])
            parts.append(iou(masks[cell[0] : cell[-1] + 1], objects[span], crowd[span].tolist()).ravel())
        return np.concatenate(parts)

    def match(self, overlaps: Floats, crowd: Bools, ignored: Bools, thresholds: Floats) -> tuple[Ints, Ints]:
        """For each detection, a bit for each threshold: whether it finds an object, and whether an `ignored` one."""
        hit, excused = np.zeros((2, len(self.first)), np.int32)
        _match(self.first, self.size, overlaps, crowd, ignored, thresholds, hit, excused)
        return hit, excused


@kernel
def _match(
    first: Indices,
    size: Indices,
    overlaps: Floats,
    crowd: Bools,
    ignored: Bools,
    thresholds: Floats,
    hit: Ints,
    excused: Ints,
) -> None:
    """From the highest score down, each takes the free object that it overlaps most. Ignored ones come last."""
    taken, pair = np.zeros(len(crowd), np.int32), 0
    for box in range(len(first)):
        for t in range(len(thresholds) if size[box] else 0):
            best, most = -1, thresholds[t]
            for last_resort in (False, True):
                for place in range(size[box] if best < 0 else 0):
                    candidate = first[box] + place
                    is_free = crowd[candidate] or not taken[candidate] >> t & 1
                    if is_free and ignored[candidate] == last_resort and overlaps[pair + place] >= most:
                        best, most = candidate, overlaps[pair + place]
            if best >= 0:
                taken[best] |= 1 << t
                (excused if ignored[best] else hit)[box] |= 1 << t
        pair += size[box]


def run_lengths(text: str | None, height: int, width: int) -> Any:
    """A mask in COCO's compressed form, from the JSON of that, of run lengths or of polygons. Raises `ValueError`."""
    from pycocotools import mask

    if not (0 < height < 2**16 and 0 < width < 2**16):
        raise ValueError(
            f"is in an image of {height} by {width} pixels, which COCO's run lengths cannot hold"
        )
    shape = from_json(text or "[]")
    if isinstance(shape, list):
        polygons = [np.array(corners, np.float64) for corners in shape if len(corners) >= 6]
        if any(not np.abs(corners).max() <= 10 * max(height, width) for corners in polygons):
            raise ValueError("reaches far outside its image")
        if polygons:
            return mask.merge(mask.frPyObjects([corners.tolist() for corners in polygons], height, width))
        shape = {"size": [height, width], "counts": [height * width]}
    if shape["size"] != [height, width]:
        raise ValueError(f"is not of its image's size, {height} by {width}")
    runs = shape["counts"]
    is_compressed = isinstance(runs, str)
    pixels = (
        _compressed_pixels(np.frombuffer(runs.encode(), np.uint8)) if is_compressed else sum(map(abs, runs))
    )
    if pixels != height * width:  # pycocotools would never end
        raise ValueError("has runs that do not fill its image")
    return shape if is_compressed else mask.frPyObjects(shape, height, width)


@kernel
def _compressed_pixels(text: Indices) -> int:
    """The sum of the runs, or -1. Each takes five bits from a character, and from the fourth on is a difference."""
    total = runs = value = shift = last = before_last = 0
    for character in text:
        bits = int(character) - 48
        if not 0 <= bits < 64 or shift > 30:
            return -1
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            value += (before_last if runs > 2 else 0) - ((bits & 16) << shift >> 4)
            if value < 0:
                return -1
            total, runs, before_last, last, value, shift = total + value, runs + 1, last, value, 0, 0
    return -1 if shift else total
