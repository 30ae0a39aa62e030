"""Simulates the files of two detectors and of a segmenter, for the guide to vision."""

import json
from pathlib import Path

import numpy as np
import polars as pl

IMAGES, CLASSES = 300, ["person", "car", "bicycle"]

rng = np.random.default_rng(0)
images = [{"id": n, "width": 640, "height": 480, "light": ["day", "night"][n % 2]} for n in range(IMAGES)]
objects = []
for image in rng.integers(IMAGES, size=3 * IMAGES).tolist():
    box = [*rng.uniform(0, 300, 2), *rng.uniform(20, 160, 2)]
    objects.append(
        {"id": len(objects) + 1, "image_id": image, "category_id": int(rng.integers(3)), "bbox": box}
    )
categories = [{"id": n, "name": name} for n, name in enumerate(CLASSES)]
Path("instances.json").write_text(
    json.dumps({"images": images, "annotations": objects, "categories": categories})
)

for name, blur in {"old": 9, "new": 6}.items():
    results = [
        {"image_id": each["image_id"], "category_id": each["category_id"], "score": rng.random()}
        | {"bbox": np.abs(each["bbox"] + rng.normal(0, blur, 4)).tolist()}
        for each in objects
        if rng.random() < 0.9
    ]
    Path(f"{name}.json").write_text(json.dumps(results))

pixels, missed = rng.integers(500, 20_000, 3 * IMAGES), rng.beta(1, 6, (2, 3 * IMAGES))
counts = {"tp": pixels * (1 - missed[0]), "fp": pixels * missed[1], "fn": pixels * missed[0]}
table = {"image": np.repeat(range(IMAGES), 3), "class": CLASSES * IMAGES}
pl.DataFrame(table | {name: values.astype(int) for name, values in counts.items()}).write_csv("pixels.csv")
