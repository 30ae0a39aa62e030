"""A table as files of each form, and how a peer reads them.

A form writes its files into a folder, each called after its role: `data`, or `truth` and each model's.
"""

import gzip
import json
import zipfile

import numpy as np


def _single(ending, write):
    return lambda frame, folder: write(frame, folder / f"data.{ending}")


def _by_polars(ending, name=None):
    return _single(ending, lambda frame, path: getattr(frame, f"write_{name or ending}")(path))


def _arff(frame, path):
    header = "".join(f"@attribute {name} numeric\n" for name in frame.columns)
    path.write_text(f"@relation predictions\n{header}@data\n{frame.write_csv(include_header=False)}")


def _joined(ending):
    """The truth and the predictions, in different orders, with a text id."""

    def form(frame, folder):
        import polars as pl

        numbers = np.random.default_rng(0).permutation(10 * frame.height)[: frame.height]
        frame = frame.with_columns(id=pl.Series(numbers).cast(pl.String).str.pad_start(12, "x"))
        shuffled = frame.drop("y_true").sample(fraction=1, shuffle=True, seed=0)
        for role, part in {"truth": frame.select("id", "y_true"), "model": shuffled}.items():
            getattr(part, f"write_{ending}")(folder / f"{role}.{ending}")

    return form


def _trec(frame, folder):
    import polars as pl

    spelling = {"separator": " ", "include_header": False, "float_precision": 4}
    frame.filter(pl.col("y_true") > 0).select("item", 0, "doc", "y_true").write_csv(
        folder / "truth", **spelling
    )
    for name in "ab":
        ranked, rank = frame.sort("item", -pl.col(name)), pl.int_range(pl.len()).over("item") + 1
        lines = ranked.select("item", q=pl.lit("Q0"), doc="doc", rank=rank, score=name, run=pl.lit(name))
        lines.write_csv(folder / name, **spelling)


def _harness(frame, path):
    import polars as pl

    number = pl.int_range(pl.len())
    answer = pl.concat_list(pl.format("The answer is {}.", number % 97))
    frame.select(
        doc_id=number,
        doc=pl.struct(
            question=pl.format("What is left of {} after taking 97 away as often as one can?", number)
        ),
        target=(number % 97).cast(pl.String),
        resps=answer.list.eval(pl.concat_list(pl.element())),
        filtered_resps=answer,
        filter=pl.lit("none"),
        metrics=pl.lit(["f1"]),
        f1="judge",
    ).write_ndjson(path)


def _inspect(frame, path):
    samples = [
        {"id": row, "epoch": 1, "input": f"Question {row}", "target": "B", "scores": {"f1": {"value": value}}}
        for row, value in enumerate(frame["judge"])
    ]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in ("header.json", "_journal/start.json"):
            archive.writestr(
                name, json.dumps({"status": "success", "eval": {"task": "quiz", "task_id": "1"}})
            )
        archive.writestr("summaries.json", json.dumps(samples))


TABLES = {
    "CSV": _by_polars("csv"),
    "gzipped CSV": _single("gz", lambda f, path: path.write_bytes(gzip.compress(f.write_csv().encode(), 1))),
    "JSON": _by_polars("json"),
    "JSON Lines": _by_polars("ndjson"),
    "Parquet": _by_polars("parquet"),
    "Arrow": _by_polars("ipc"),
    ".npz": _single("npz", lambda f, path: np.savez(path, **{c.name: c.to_numpy() for c in f})),
    ".xlsx": _by_polars("xlsx", "excel"),
    "ARFF": _single("arff", _arff),
}
FORMS = TABLES | {
    "joined CSV": _joined("csv"),
    "joined Parquet": _joined("parquet"),
    "TREC": _trec,
    "harness log": _single("ndjson", _harness),
    "Inspect log": _single("eval", _inspect),
}


def read_frame(path):
    """By Polars' own reader."""
    import polars as pl

    ending = path.rpartition(".")[2]
    return getattr(pl, f"read_{ {'gz': 'csv', 'xlsx': 'excel'}.get(ending, ending) }")(path)


def read_joined(files):
    return read_frame(files["truth"]).join(read_frame(files["model"]), "id", "left", maintain_order="left")


def read(files):
    """The columns of numbers in a form's files."""
    path = files.get("data", "")
    if path.endswith(".npz"):
        return dict(np.load(path))
    if path.endswith(".arff"):
        from scipy.io.arff import loadarff

        rows = loadarff(path)[0]
        return {name: rows[name] for name in rows.dtype.names}
    if path.endswith(".eval"):
        with zipfile.ZipFile(path) as archive:
            samples = json.loads(archive.read("summaries.json"))
        return {"f1": np.array([sample["scores"]["f1"]["value"] for sample in samples])}
    frame = read_frame(path) if path else read_joined(files)
    return {column.name: column.to_numpy(writable=True) for column in frame if column.dtype.is_numeric()}
