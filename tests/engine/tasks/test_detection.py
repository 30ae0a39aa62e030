import json

import numpy as np
import pytest
from field_cases import coco_case, pycocotools

import booteval

AREAS = ("small", "medium", "large")
SUMMARY = [
    *(
        "coco_ap({})",
        "coco_ap(0.5, {})",
        "coco_ap(0.75, {})",
        *(f"coco_ap(area={area}, {{}})" for area in AREAS),
    ),
    *("coco_ar(1, {})", "coco_ar(10, {})", "coco_ar({})", *(f"coco_ar(area={area}, {{}})" for area in AREAS)),
]
"""In the order of pycocotools' `stats`."""
BOXES = [name.format("") for name in SUMMARY]


def evaluate(truth, results, **fields):
    return booteval.evaluate(results, truth=truth, **{"n_resamples": 64} | fields)


def values(result):
    return [-1 if each.estimate is None else each.estimate for each in result.estimates]


def test_cocos_own_example(reference_dir):
    files = reference_dir / "coco_truth.json", reference_dir / "coco_detections.json"
    result = evaluate(*files, metrics=["map", "map50", "map75", *BOXES[3:9]])
    right = [0.504581, 0.696973, 0.572982, 0.585626, 0.519400, 0.501398, 0.386813, 0.593680, 0.595353]
    assert (result.rows, values(result)) == (100, pytest.approx(right, abs=6e-7))
    person = evaluate(*files, metrics="coco_ap", per_class=True).estimates[1]
    assert (person.label, person.estimate) == ("person", pytest.approx(0.532606, abs=6e-7))


@pytest.mark.parametrize("seed", range(12))
def test_random_cases_equal_pycocotools(seed):
    outlines = seed % 4 == 3
    truth, results = coco_case(np.random.default_rng(seed), 5 + 6 * seed, ties=seed % 2, outlines=outlines)
    if seed == 4:  # more than the 100 that count
        results += [results[0] | {"score": n / 100} for n in range(130)]
    metrics = [name.format("shape=mask" * outlines) for name in SUMMARY]
    expected = pycocotools(truth, results, "segm" if outlines else "bbox").stats
    assert values(evaluate(truth, results, metrics=metrics)) == pytest.approx(expected, abs=1e-9)


def test_slices_classes_and_filters_equal_pycocotools_on_their_images():
    truth, results = coco_case(np.random.default_rng(0), 40)
    dusk = pycocotools(
        truth, results, images=[each["id"] for each in truth["images"] if each["light"] == "dusk"]
    )
    result = evaluate(truth, results, metrics="map", slices="light", per_class=True, cluster="image_id")
    found = [each.estimate for each in result.estimates if each.slice == {"light": "dusk"}]
    assert found == pytest.approx([dusk.stats[0], *dusk.eval["precision"][:, :, :4, 0, 2].mean(axis=(0, 1))])
    assert values(evaluate(truth, results, metrics="map", where={"light": "dusk"})) == pytest.approx(
        found[:1]
    )
    assert (
        values(evaluate(truth, results, metrics="map", where={"light": "dusk"}, labels=["kind 1"]))
        == found[2:3]
    )


def test_a_count_stands_for_copies_of_an_image():
    truth, results = coco_case(np.random.default_rng(1), 30)
    for image in truth["images"]:
        image["times"] = 1 + image["id"] % 4 % 3
    times = {image["id"]: image["times"] for image in truth["images"]}

    def copies(rows, key):
        return [row | {key: row[key] + 1000 * k} for row in rows for k in range(times[row[key]])]

    annotations = [each | {"id": n + 1} for n, each in enumerate(copies(truth["annotations"], "image_id"))]
    copied = truth | {"images": copies(truth["images"], "id"), "annotations": annotations}
    expected = pycocotools(copied, copies(results, "image_id")).stats
    for design in ("count", "weight"):
        assert values(evaluate(truth, results, metrics=BOXES, **{design: "times"})) == pytest.approx(
            expected, abs=1e-9
        )


def test_a_file_of_results_is_read_alike_however_it_is_written(tmp_path):
    truth, results = coco_case(np.random.default_rng(5), 20)
    expected = pycocotools(truth, results).stats[:3]
    swapped = [*results[:-1], {key: results[-1][key] for key in ("category_id", "image_id", "score", "bbox")}]
    for text in (json.dumps(results), json.dumps(results, indent=2, sort_keys=True), json.dumps(swapped)):
        (tmp_path / "results").write_text(text)
        assert values(evaluate(truth, tmp_path / "results")) == pytest.approx(expected)
    (tmp_path / "results").write_text(json.dumps(results).rpartition("}, {")[0])
    with pytest.raises(booteval.InputError, match="not valid"):
        evaluate(truth, tmp_path / "results")


def test_a_mask_that_was_cut_short_is_refused():
    truth, results = coco_case(np.random.default_rng(6), 5, outlines=True)
    results[0]["segmentation"]["counts"] = results[0]["segmentation"]["counts"][:-3]
    with pytest.raises(booteval.InputError, match="do not fill"):
        evaluate(truth, results)


@pytest.mark.parametrize(
    "others", [("image_id", "category_id", "bbox.0"), ("filename", "class0", "mean"), ("unique_id", "ds")]
)
def test_labels_beside_columns_that_are_called_like_a_tools_are_still_labels(others):
    table = {name: [1, 2, 3] for name in others} | {"y_true": [1, 0, 1], "y_pred": [1, 1, 1]}
    assert booteval.evaluate(table, n_resamples=64).task == "binary"


def yolo(folder, images, objects, empty_files):
    folder.mkdir()
    for image in images:
        lines = [
            f"{each['category_id']} {(x + w / 2) / 640} {(y + h / 2) / 480} {w / 640} {h / 480} {each.get('score', '')}"
            for each in objects
            for x, y, w, h in [each["bbox"]]
            if each["image_id"] == image["id"]
        ]
        if lines or empty_files:
            (folder / f"photo {image['id']}.txt").write_bytes("\r\n".join(lines).encode())
    return folder


@pytest.mark.parametrize("empty_files", [True, False])
def test_yolos_folders_give_what_cocos_files_do(tmp_path, empty_files):
    truth, results = coco_case(np.random.default_rng(2), 40)
    truth["annotations"] = [each for each in truth["annotations"] if not each["iscrowd"]]
    labels = yolo(tmp_path / "labels", truth["images"], truth["annotations"], empty_files)
    predicted = yolo(tmp_path / "predicted", truth["images"], results, empty_files)
    (labels / "classes.txt").write_text("\n".join("abcdefgh"))
    result = evaluate(labels, predicted)
    assert (values(result), result.labels) == (
        pytest.approx(pycocotools(truth, results).stats[:3]),
        list("bdfh"),
    )
    for data, fields, code in [
        (predicted, {"metrics": "coco_ap(area=small)"}, "invalid_parameter"),
        (labels, {}, "unknown_column"),
        (results, {}, "invalid_data"),
    ]:
        with pytest.raises(booteval.InputError) as error:
            evaluate(labels, data, **fields)
        assert error.value.code == code


def test_results_that_do_not_fit_the_truth_are_named():
    truth, results = coco_case(np.random.default_rng(3), 20)
    shifted = evaluate(truth, [each | {"category_id": each["category_id"] + 2} for each in results])
    assert "unknown_class" in [each.code for each in shifted.warnings]
    for changed, fields, words in [
        ([each | {"image_id": f"x{each['image_id']}"} for each in results], {}, "Spell them alike"),
        ([*results, results[0] | {"bbox": [1, 2, 3]}], {}, "x, y, width, height"),
        ([*results, results[0] | {"score": None}], {}, "no score"),
        (results, {"slices": "category"}, "scored whole"),
        (results, {"where": {"category": "kind 1"}}, "set labels"),
        (results, {"metrics": "coco_ap(shape=mask)"}, "segmentation"),
    ]:
        with pytest.raises(booteval.InputError, match=words):
            evaluate(truth, changed, **fields)


@pytest.mark.slow
def test_two_detectors_get_one_verdict_here_and_from_a_service(service, tmp_path):
    for name, skill in {"old": 0.5, "new": 1.5}.items():
        truth, results = coco_case(np.random.default_rng(4), 150, skill=skill)
        (tmp_path / name).write_text(json.dumps(results))
    (tmp_path / "truth").write_text(json.dumps(truth))
    fields = {"models": {name: {"dataset": tmp_path / name} for name in ("old", "new")}, "baseline": "old"}
    fields |= {
        "gate": [{"metric": "map", "versus_baseline": "better"}],
        "slices": "light",
        "n_resamples": 500,
    }
    with booteval.Client(service.url) as client:
        here, there = (runner.evaluate(truth=tmp_path / "truth", **fields) for runner in (booteval, client))
    assert (here.verdict, here.estimates) == ("pass", there.estimates)
    assert not here.changes  # an image is neither right nor wrong
    here.report(tmp_path / "report.html")
    assert "coco_ap" in (tmp_path / "report.html").read_text()
