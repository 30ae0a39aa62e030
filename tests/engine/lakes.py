"""Folders of Parquet, and jobs that read them as if they were too large for memory."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import special

import booteval
from booteval.limits import Limits

TIGHT = Limits(max_rows=2000)


def write(folder, columns, files=3, group_rows=3000):
    frame = pl.DataFrame(columns)
    folder.mkdir(parents=True, exist_ok=True)
    for number, part in enumerate(frame.iter_slices(-(-frame.height // files))):
        part.write_parquet(folder / f"part-{number}.parquet", row_group_size=group_rows)
    return folder


def in_place(folder, **fields):
    result = booteval.evaluate(folder, limits=TIGHT, **fields)
    assert result.provenance.in_passes
    return result


def both(folder, **fields):
    """The job read in place, and the same by drawing rows in memory."""
    return in_place(folder, **fields), booteval.evaluate(folder, bundles=False, **fields)


def classifiers(rows, seed=0, prevalence=0.3, shared=0.0):
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < prevalence
    logit = rng.normal(size=rows) + shared + 1.5 * truth - 1.2
    return {"y_true": truth, "a": special.expit(logit), "b": special.expit(logit + rng.normal(0, 0.3, rows))}


MODELS = {"a": {"y_score": "a"}, "b": {"y_score": "b"}}


def refusal(action, *arguments, **named):
    with pytest.raises(booteval.InputError) as caught:
        action(*arguments, **named)
    return caught.value


def names_of(folder, pattern="**/*.parquet"):
    """The ways to name a folder on a disk."""
    return [folder, f"{folder}/{pattern}", folder.as_uri()]


def rows_found(source, in_passes=False, **fields):
    """How many rows a job on `value` counts, and their sum."""
    limits = Limits(max_rows=30) if in_passes else None
    result = booteval.evaluate(
        source, value="value", limits=limits, n_resamples=20, independent=True, **fields
    )
    assert result.provenance.in_passes == in_passes
    return result.rows, round(result.rows * result.estimates[0].estimate)


def put(file, values, **columns):
    file.parent.mkdir(parents=True, exist_ok=True)
    frame = pl.DataFrame({"value": values, **columns})
    frame.write_csv(file) if file.suffix == ".csv" else frame.write_parquet(file)
    return file


def random_folder(root, seed):
    """A partitioned table among all that jobs leave beside one. Gives the rows that count, with their `day`."""
    rng, rows = np.random.default_rng(seed), []
    table, writer = root / "table", ("plain", "databricks", "stream", "delta")[seed % 4]

    def values():
        return rng.integers(0, 10**6, rng.integers(35, 60)).tolist()

    committed, has_own_column = [], rng.random() < 0.5
    for day in range(rng.integers(2, 5)):
        folder = table / f"day={day}"
        if writer == "delta":
            for mode in ("append", "overwrite"):
                part = pl.DataFrame({"value": values(), "day": day})
                options = {
                    "partition_by": "day",
                    "predicate": f"day = {day}" if mode == "overwrite" else None,
                }
                part.write_delta(table, mode=mode, delta_write_options=options)
            rows.append(part)
            continue
        if writer != "stream" and rng.random() < 0.4:
            (target := root / f"elsewhere-{day}").mkdir(parents=True)
            table.mkdir(exist_ok=True)
            folder.symlink_to(target)
        inner = folder / rng.choice(["", "hour=1", "09" if writer != "stream" else "hour=2"])
        names = [f"part-{number}-tid-1-x.parquet" for number in range(rng.integers(1, 4))]
        for name in names:
            part = pl.DataFrame({"value": values(), "day": day})
            if has_own_column and writer == "plain" and rng.random() < 0.3:
                part[-1, "day"] = int(day == 0)
            committed.append(
                put(inner / name, part["value"], **{"day": part["day"]} if has_own_column else {})
            )
            rows.append(part)
        strays = [
            "_temporary/0/part-0.parquet",
            ".staging/p.parquet",
            "part-9.parquet._COPYING_",
            ".p.parquet.crc",
        ]
        strays += ["part-8-tid-2-x.parquet"] * (writer != "plain")
        for stray in strays:
            if rng.random() < 0.6:
                put(inner / stray, values())
        if writer == "databricks":
            (inner / "_committed_1").write_text(json.dumps({"added": names, "removed": []}))
    if writer == "stream":
        (table / "_spark_metadata").mkdir()
        for batch, file in enumerate(committed):
            line = json.dumps({"path": f"hdfs://old/out/{file.relative_to(table)}", "action": "add"})
            (table / "_spark_metadata" / str(batch)).write_text(f"v1\n{line}")
    (table / "_SUCCESS").touch()
    return table, pl.concat(rows, how="vertical_relaxed")
