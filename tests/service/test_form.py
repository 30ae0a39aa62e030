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


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Runs the command that a form shows, beside its file, and gives the result."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_bytes(CSV)

    def run(page):
        command = html.unescape(re.search(r'id="command">(.*?)</pre>', page.text, re.DOTALL)[1])
        done = CliRunner().invoke(booteval_cli.app, [*shlex.split(command.replace("\\\n", ""))[1:], "--json"])
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    return run


def test_the_command_slices_by_each_marked_column(post, run_command):
    estimates = run_command(post("y_true", "y_pred", "slices", "slices", action=""))["estimates"]
    assert {name for each in estimates for name in each["slice"] or ()} == {"p_cat", "p_cow"}


def test_the_command_can_choose_rows(api, run_command, tmp_path):
    unlabelled = b"y_score\n" + b"0.2\n0.7\n0.9\n" * 20
    (tmp_path / "data.csv").write_bytes(unlabelled)
    job = api.submit({"kind": "choose_rows", "dataset": api.upload(unlabelled), "budget": 30}, 60)
    assert run_command(api.get("/new", params={"job": job["id"]}))["rows"] == job["result"]["rows"]


def test_a_job_whose_runs_have_a_file_each_runs_again(api):
    rows = "id,y_true,y_pred\n" + "".join(f"{n},{n % 2},{n % 3 % 2}\n" for n in range(30))
    runs = [{"dataset": api.upload(rows.encode())} for _ in range(2)]
    job = api.submit({"runs": runs, "id": "id", "metrics": ["accuracy"]}, 60)
    page = api.get("/new", params={"job": job["id"]}).text
    assert "no longer stored" not in page
    more = html.unescape(re.search(r"<textarea.*?>(.*?)</textarea>", page, re.DOTALL)[1])
    again = api.post("/new", data={"action": "run", "metrics": "accuracy", "more": more})
    assert api.job(again.headers["location"].split("/")[3], 60)["result"] == job["result"]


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
