"""The recipes for CI in docs/explain.md do what they say."""

import re
import shlex
import shutil

import yaml
from typer.testing import CliRunner

import booteval
from booteval_cli import app
from scripts.doc_markdown import ROOT

PAGE = (ROOT / "docs/explain.md").read_text()


def test_the_recipe_for_pytest_passes(checkout):
    names = {"booteval": booteval}
    exec(re.search(r"(?s)def test_.*?(?=```)", PAGE)[0], names)
    names["test_the_challenger_ships"]()


def test_the_workflow_writes_the_files_that_its_later_steps_read(checkout):
    steps = yaml.safe_load((ROOT / "examples/github-actions.yml").read_text())["jobs"]["evaluate"]["steps"]
    command = next(step["run"] for step in steps if step.get("name") == "Gate")
    shutil.copy(checkout / "examples/predictions.csv", checkout)
    (checkout / "gate.yaml").write_text(re.search(r"(?s)<<'END'\n(.*?)END", PAGE)[1])
    assert CliRunner().invoke(app, shlex.split(command)[1:]).exit_code == 0
    assert "**Pass.**" in (checkout / "comment.md").read_text()
    assert (checkout / steps[-1]["with"]["path"]).exists()
