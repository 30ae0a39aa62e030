"""Made-up test sets for detectors, segmenters, forecasters and recommenders, each with the models `a` and `b`."""

import numpy as np
import polars as pl
from scipy import signal


def detections(rng, images, classes=80, objects=7.3, boxes=60, skills=(1.0, 1.05)):
    """The annotations and each model's results, with COCO's columns. Classes are as unequal as COCO's."""
    shares = 1 / np.arange(1, classes + 1)
    image = np.repeat(np.arange(images), rng.geometric(1 / (objects + 1), images) - 1)
    shares, themes = shares / shares.sum(), rng.choice(classes, images, p=shares / shares.sum())
    label = np.where(rng.random(len(image)) < 0.5, themes[image], rng.choice(classes, len(image), p=shares))
    box = np.column_stack([rng.uniform(0, 400, (len(image), 2)), rng.lognormal(4, 0.7, (len(image), 2))])
    hardness = rng.normal(0, 0.6, len(image)) + rng.normal(0, 0.4, images)[image] + np.sin(label) / 2

    def frame(image, label, box, **more):
        return pl.DataFrame({"image_id": image, "category_id": label, **more}).with_columns(
            pl.Series(f"bbox.{side}", box[:, side].round(2)) for side in range(4)
        )

    empty = pl.DataFrame({"image_id": np.setdiff1d(np.arange(images), image)})
    truth = pl.concat(
        [frame(image, label, box, area=box[:, 2] * box[:, 3], iscrowd=0 * label), empty], how="diagonal"
    )
    results = []
    for skill in skills:
        seen = np.repeat(np.arange(len(image)), rng.poisson(1.5, len(image)) + (hardness < 1))
        noise = np.exp(hardness[seen] + rng.normal(0, 0.4, len(seen))) * 0.07 / skill
        near = box[seen] + rng.normal(size=(len(seen), 4)) * noise[:, None] * np.tile(box[seen, 2:], 2)
        good = frame(image[seen], label[seen], np.abs(near), score=rng.beta(1 + 0.25 / noise, 2))
        count = max(images * boxes - len(seen), 0)
        stray = np.column_stack([rng.uniform(0, 400, (count, 2)), rng.lognormal(4, 0.7, (count, 2))])
        wrong = rng.integers(images, size=count), rng.choice(classes, count, p=shares), stray
        results.append(pl.concat([good, frame(*wrong, score=rng.beta(1, 8, count))]).sort("image_id"))
    return truth.sort("image_id"), *results


def pixels(rng, images, classes=8):
    """TP, FP and FN of each image and class. Classes are rare or common, and regions of very different sizes."""
    image, label = np.nonzero(rng.random((images, classes)) < np.maximum(0.7 ** np.arange(classes), 0.1))
    size, hardness = rng.lognormal(8, 1.2, len(image)), rng.normal(-1.5 + label / classes, 1.2)
    parts = []
    for model, shift in (("a", 0), ("b", -0.1)):
        missed = 1 / (1 + np.exp(-hardness - shift - rng.normal(0, 0.5, len(image))))
        counts = {
            "tp": size * (1 - missed),
            "fn": size * missed,
            "fp": size * missed * rng.lognormal(-0.5, 1, len(size)),
        }
        parts.append(
            pl.DataFrame({"image": image, "class": label, **counts}).with_columns(model=pl.lit(model))
        )
    return pl.concat(parts)


def forecasts(rng, series, cutoffs=3, horizon=12, past=120, shared=0.3):
    """A cross-validation frame and its history. A `shared` part of each step's variance is common to all series."""
    steps = past + cutoffs * horizon
    size = np.exp(np.sin(np.arange(series) * 1.7) + 0.3 * rng.normal(size=series))[:, None]
    noise = np.sqrt(1 - shared) * rng.standard_t(6, (series, steps)) + np.sqrt(shared) * rng.normal(
        size=steps
    )
    y = size * (20 + signal.lfilter([1], [1, -0.6], noise, axis=1))
    history = pl.DataFrame(
        {"unique_id": np.arange(y.size) // steps, "ds": np.arange(y.size) % steps, "y": y.ravel()}
    )
    frame = history.filter(pl.col("ds") >= past).with_columns(
        cutoff=(pl.col("ds") - past) // horizon * horizon + past - 1
    )
    at, last = frame["unique_id"].to_numpy(), frame["cutoff"].to_numpy()
    ahead, scale = frame["ds"].to_numpy() - last, size[at, 0]
    for model, memory in (("a", 0.9), ("b", 0.7)):
        guess = scale * 20 + (y[at, last] - scale * 20) * memory**ahead
        frame = frame.with_columns(
            **{model: guess, f"{model}-lo-80": guess - 1.8 * scale, f"{model}-hi-80": guess + 1.8 * scale}
        )
    return frame, history
