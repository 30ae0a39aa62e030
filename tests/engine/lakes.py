"""Folders of Parquet, and jobs that read them as if they were too large for memory."""

import numpy as np
import polars as pl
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
