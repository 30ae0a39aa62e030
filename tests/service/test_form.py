"""The form for a new evaluation, posted without a browser."""

import html
import json
import re
import shlex

import pytest
from typer.testing import CliRunner

import booteval_cli

CSV = b"y_true,y_pred,p_cat,p_cow,p_dog\n" + b"cat,cat,0.8,0.1,0.1\ncow,dog,0.1,0.4,0.5\ndog,dog,0,0,1\n" * 10


@pytest.fixture
def post(api):
    dataset = api.upload(CSV)

    def post(*roles, **controls):
        form = {"file.0.id": dataset, "action": "run"} | {
            f"role.{dataset}.{n}": r for n, r in enumerate(roles)
        }
        return api.post("/new", data=form | controls, headers={"Accept": "text/html"})

    return post


def errors(answer):
    assert answer.status_code == 422
    pairs = re.findall(r'class="error" id="(\w*)[^"]*\.error".*?>(.*?)<', answer.text)
    return {control: html.unescape(text) for control, text in pairs}


def test_a_column_that_is_not_used_is_not_read_although_its_name_is_a_roles(api, post):
    assert "role of a prediction" in errors(post("y_true", ""))["columns"]
    job = post("y_true", "", *["y_score.*"] * 3).headers["location"].removesuffix("/report")
    model = api.get(f"{job}/request").json()["models"]["model"]
    assert (model["y_pred"], model["y_score"]) == (None, "p_*")


def test_the_command_that_it_shows_slices_by_each_marked_column(post, tmp_path, monkeypatch):
    page = post("y_true", "y_pred", "slices", "slices", action="").text
    command = html.unescape(re.search(r'id="command">(.*?)</pre>', page, re.DOTALL)[1])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_bytes(CSV)
    done = CliRunner().invoke(booteval_cli.app, [*shlex.split(command.replace("\\\n", ""))[1:], "--json"])
    assert done.exit_code == 0, done.output
    assert {name for each in json.loads(done.stdout)["estimates"] for name in each["slice"] or ()} == {
        "p_cat",
        "p_cow",
    }


def test_pressing_run_twice_makes_one_job(post):
    first, second = (post("y_true", "y_pred", token="once").headers["location"] for _ in range(2))
    assert first == second != post("y_true", "y_pred", token="once", title="Changed").headers["location"]


@pytest.mark.parametrize(
    ("controls", "control"),
    [
        ({"metrics": "acuracy"}, "metrics"),
        ({"task": "sorting"}, "task"),
        ({"baseline": "absent"}, "baseline"),
        ({"rule.0.metric": "accuracy", "rule.0.condition": "at_least", "rule.0.number": "nan"}, "rule"),
        ({"more": "["}, "more"),
        ({"more": '{"sead": 1}'}, "more"),
        ({"more": '{"models": {"a": 5}}'}, "more"),
        ({"more": '{"a": "\\ud800"}'}, "more"),
        ({"more": '{"y_true": "y_pred"}'}, "more"),
        ({"file.1.id": "ds_gone"}, "dataset"),
    ],
)
def test_an_error_stands_beside_its_control(post, controls, control):
    assert list(errors(post("y_true", "y_pred", **controls))) == [control]
