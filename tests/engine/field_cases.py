"""The checklist's data for detection, segmentation, forecasts and suites, and each metric by its peer."""

import contextlib
import io

import numpy as np
from pycocotools import mask as masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import stats
from sklearn import metrics as sk

CASES = ("detection", "segmentation", "forecasts", "suites")
ARGUMENTS = {"iou": 0.5, "area": "all", "shape": "box", "detections": 10, "level": 80}


def coco_case(rng, images, classes=4, ties=False, outlines=False, skill=1.0):
    """Annotations and results with crowds, doubles, and images that have no objects or no detections."""
    ids = rng.permutation(images) * 3 + 1
    truth = {
        "images": [{"id": int(i), "height": 240, "width": 320, "light": ["day", "dusk"][i % 2]} for i in ids],
        "categories": [{"id": 2 * k + 1, "name": f"kind {k}"} for k in range(classes + 1)],
        "annotations": [],
    }
    results = []

    def outline(x, y, w, h):
        return [[x, y, x + w, y + h / 3, x + w, y + h, x + w / 4, y + h]]

    def detect(image, kind, box, score):
        box = (np.maximum(box, 1).round() if ties else np.maximum(box, 1)).tolist()
        result = {"image_id": image, "category_id": kind, "score": round(score, 1) if ties else score}
        if outlines:
            shape = masks.merge(masks.frPyObjects(outline(*box), 240, 320))
            results.append(result | {"segmentation": shape | {"counts": shape["counts"].decode()}})
        else:
            results.append(result | {"bbox": box})

    for image in ids.tolist():
        blind = rng.random() < 0.1
        for _ in range(rng.poisson(2.5) if truth["annotations"] else 3):
            box = np.array([*rng.integers(0, 150, 2), *rng.choice([16, 32, 60, 96, 130], 2)], float)
            kind, crowd = 2 * int(rng.integers(classes)) + 1, int(rng.random() < 0.1 and bool(results))
            truth["annotations"].append(
                {
                    "id": len(truth["annotations"]) + 1,
                    "image_id": image,
                    "category_id": kind,
                    "bbox": box.tolist(),
                }
                | {"area": box[2] * box[3] * rng.choice([1, 0.7]), "iscrowd": crowd}
                | ({"segmentation": outline(*box.tolist())} if outlines else {})
            )
            for _ in range(0 if blind and results else rng.choice([0, 1, 1, 2, 3]) or not results):
                detect(
                    image, kind, box + rng.normal(0, 0.06 / skill, 4) * np.tile(box[2:], 2), rng.beta(3, 2)
                )
        for _ in range(0 if blind else rng.poisson(2)):
            detect(image, 2 * int(rng.integers(classes)) + 1, rng.uniform(1, 130, 4), rng.beta(2, 3))
    return truth, results


def pycocotools(truth, results, shape="bbox", images=None):
    """Its evaluation, with `stats`. It gets copies, since it changes what it is given."""
    with contextlib.redirect_stdout(io.StringIO()):
        true = COCO()
        true.dataset = truth | {"info": {}, "annotations": [dict(each) for each in truth["annotations"]]}
        true.createIndex()
        evaluation = COCOeval(true, true.loadRes([dict(each) for each in results]), shape)
        evaluation.params.imgIds = images or evaluation.params.imgIds
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    return evaluation


def make(case, rows, rng):
    """A row per item."""
    if case == "forecasts":
        y = rng.normal(10, 2, rows).round(1)
        guess = (y + rng.normal(0.2, 1, rows)).round(1)
        quantiles = {"lo-80": guess - rng.uniform(0.5, 1.5, rows), "hi-80": guess + 1}
        return {
            "y_true": y,
            "y_pred": guess,
            **quantiles,
            "naive_mae": (s := rng.gamma(4, size=rows)),
            "naive_mse": s**2,
        }
    if case == "suites":
        return {
            "value": rng.gamma(2, size=rows).round(1) + 0.1,
            "base": rng.gamma(3, size=rows).round(1) + 0.1,
        }
    images = np.empty(rows, object)
    for row in range(rows):
        true = rng.integers(3, size=20)
        pixels = true, np.where(rng.random(20) < rng.random(), rng.integers(3, size=20), true)
        images[row] = pixels if case == "segmentation" else coco_case(rng, 1, classes=2)
    return {"image": images}


def _coco_files(images, **fields):
    truth = images[0][0] | {
        "images": [{"id": n} | {k: v[n] for k, v in fields.items()} for n in range(len(images))]
    }
    objects = [each | {"image_id": n} for n, (own, _) in enumerate(images) for each in own["annotations"]]
    results = [each | {"image_id": n} for n, (_, own) in enumerate(images) for each in own]
    return truth | {"annotations": [each | {"id": n + 1} for n, each in enumerate(objects)]}, results


def request(case, columns, fields):
    """The fields of `evaluate`. An image becomes several rows."""
    if case == "forecasts":
        return {"data": columns | {"forecast_number": np.arange(len(columns["y_true"]))}, **fields}
    if case == "suites":
        models = {"model": {"value": columns["value"]}, "base": {"value": columns["base"]}}
        return {"models": models, "baseline": "base", "better": "lower", **fields}
    design = {f"the {name}": own.tolist() for name, own in fields.items() if isinstance(own, np.ndarray)}
    fields = fields | {name.removeprefix("the "): name for name in design}
    if case == "detection":
        truth, results = _coco_files(columns["image"], **design)
        return {"data": results, "truth": truth, **fields}
    times = np.array(design.get(fields.pop("count", None), np.ones(len(columns["image"]))), int)
    images = np.repeat(np.arange(len(times)), times)  # since a count stands for pixels here
    true, predicted = np.concatenate(list(columns["image"][images]), axis=1)
    data = {"image": np.arange(len(true)) // 20, "y_true": true, "y_pred": predicted}
    return {
        "data": data | {k: np.repeat(np.array(v)[images], 20) for k, v in design.items()},
        "task": case,
        **fields,
    }


def _coco(statistic):
    def score(c):
        evaluation = pycocotools(*_coco_files(c["image"]))
        values = evaluation.eval[statistic][(0, ..., 0, 2) if statistic == "precision" else (..., 0, 1)]
        return values[values > -1].mean()

    return score


def _pixels(score):
    return lambda c: score(*np.concatenate(list(c["image"]), axis=1), average="macro")


def _pinball(c):
    return sum(
        sk.mean_pinball_loss(c["y_true"], c[name], alpha=q) for name, q in [("lo-80", 0.1), ("hi-80", 0.9)]
    )


_ORACLES = {
    "coco_ap": _coco("precision"),
    "coco_ar": _coco("recall"),
    "mean_iou": _pixels(sk.jaccard_score),
    "dice": _pixels(sk.f1_score),
    "mase": lambda c: sk.mean_absolute_error(c["y_true"] / c["naive_mae"], c["y_pred"] / c["naive_mae"]),
    "rmsse": lambda c: np.mean(np.sqrt((c["y_true"] - c["y_pred"]) ** 2 / c["naive_mse"])),
    "crps": _pinball,
    "wql": lambda c: _pinball(c) / np.abs(c["y_true"]).mean(),
    "interval_coverage": lambda c: np.mean((c["lo-80"] <= c["y_true"]) & (c["y_true"] <= c["hi-80"])),
    "interval_score": lambda c: 10 * _pinball(c),
    "geometric_mean": lambda c: stats.gmean(c["value"]),
    "iqm": lambda c: stats.trim_mean(c["value"], 0.25),
    "skill_score": lambda c: 1 - stats.gmean(np.clip(c["value"] / c["base"], 0.01, 100)),
    "win_rate": lambda c: np.mean((c["value"] < c["base"]) + (c["value"] == c["base"]) / 2),
}


def oracle(name, columns, rows, weight):
    """Whole weights repeat rows."""
    times = 1 if weight is None else weight.astype(int)
    return _ORACLES[name]({key: np.repeat(column[rows], times) for key, column in columns.items()})
