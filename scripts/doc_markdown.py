"""What the generators of the docs' tables share."""

from pathlib import Path

import polars as pl

ROOT = Path(__file__).parents[1]


def pages():
    """Every page of the manual, and the pages of measurements."""
    return sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("benchmarks/*.md")])


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def code(names):
    """Names, each set as code."""
    return ", ".join(f"`{name}`" for name in names)


def results(name):
    return pl.read_csv(ROOT / f"benchmarks/results/{name}.csv", infer_schema_length=None)
