"""A price can be added to a stored run, and `resume` says truly why it cannot go on."""

import re
import shutil

import pytest
import yaml

from planmeter import load
from planmeter.errors import InputError
from planmeter.experiment.add_price import add_prices
from planmeter.experiment.config.overrides import read_overrides
from planmeter.experiment.runner import run as runner
from planmeter.metrics.scorer import score_run
from planmeter.runs.folder import Manifest, RunFolder
from support.cli import planmeter
from support.endpoint import Endpoint
from support.logs import Log
from support.project import FIX, SUBMIT, bash, local, read_rows, run, write_task
from support.running import PRICE, spent_on_episodes

RATES = ["model.price.input=1000", "model.price.output=10000"]  # Log's reply then costs $0.20


def logs(folder):
    return {log: log.read_bytes() for log in folder.glob("episodes/*/*.jsonl")}


def add(run, *overrides):
    return add_prices(run, read_overrides(overrides))


def costs(run):
    return [row["cost_usd"] for row in score_run(run).rows]


@pytest.fixture
def stored(tmp_path):
    return RunFolder.create(tmp_path / "run", Manifest())


def test_a_price_covers_every_attempt_stays_and_serves_a_budget(tmp_path):
    write_task(tmp_path)
    folder, turns = tmp_path / "run", [bash("true"), {"fail": [400] * 9}]

    def script(request):
        return turns.pop(0) if turns else [FIX, "Done."][request.turn]

    with Endpoint(script) as endpoint:
        usual = ["task=greet", "mode=direct", *local(endpoint)]
        planmeter("run", *usual, "out=run", cwd=tmp_path, status=3)
        planmeter("resume", "run", cwd=tmp_path)
        before = logs(folder)
        planmeter("report", "run", *PRICE, cwd=tmp_path)
        assert logs(folder) == before and spent_on_episodes(folder) == 3
        planmeter("resume", "run", "repeats=4", "budget_usd=6", cwd=tmp_path, status=3)
        planmeter("run", *usual, *PRICE, "out=priced", cwd=tmp_path)
    rows = load(shutil.move(folder, tmp_path / "moved"), tmp_path / "priced")
    assert list(rows.cost_usd) == [2, 2, 2] and list(rows.abandoned_cost_usd) == [1, 0, 0]
    assert rows.settings.nunique() == 1  # so it pools with a run that had the price all along


def test_a_rate_for_the_cache_joins_those_that_the_run_had(tmp_path):
    write_task(tmp_path)
    done = run(tmp_path, [FIX | {"usage": (100, 60, 10)}, {"text": "Done."}], *PRICE)
    assert done.row["cost_usd"] == ""
    other = planmeter("report", done.folder, "model.price.output=1", status=2)
    assert "output=20000" in other.stderr
    planmeter("resume", done.folder, "model.price.cache_read=10000")
    assert float(read_rows(done.folder)[0]["cost_usd"]) == pytest.approx(0.6 + 0.2 + 1)


def test_the_prices_that_a_report_asks_for_are_those_that_it_lacks(tmp_path):
    write_task(tmp_path)
    executor = ["executor=local", "executor.name=cheap", "executor.api_base={url}"]
    cached = {"usage": (100, 60, 10)}
    script = {"scripted": [SUBMIT], "cheap": [{}, FIX | cached, "Done."]}
    done = run(tmp_path, script, "mode=plan", *executor, *PRICE)
    assert "1 of 1 episode (cheap)" in done.output
    asked = re.findall(r"(\S+)=DOLLARS", done.output)
    planmeter("report", done.folder, *(f"{rate}=1" for rate in asked))
    assert read_rows(done.folder)[0]["cost_usd"]


def test_each_model_takes_its_own_price_and_no_stored_cost_changes(stored):
    for name, cost in (("a", None), ("b/c-1.5", None), ("listed", 7)):
        stored.write_episode(name[0], Log().reply(model=name, cost_usd=cost).ended())
    assert costs(stored) == [None, None, 7]
    with pytest.raises(InputError, match=r"model\.name=NAME.*a, b/c-1\.5"):
        add(stored, *RATES)
    add(stored, "model.name=b/c-1.5", *RATES)
    assert costs(stored) == [None, 0.2, 7]
    add(stored, "model=a", "model.price={input:0,output:1000}")
    add(stored, "model=a", "model.price.output=2000")  # a slip of the finger is put right
    assert costs(stored) == [0.02, 0.2, 7]


def test_the_executor_and_the_user_are_priced_by_their_roles(stored):
    log = Log(mode="plan", executor="small").reply(cost_usd=1).reply(model="small", cost_usd=None)
    stored.write_episode("one", log.reply(model="u", actor="user", cost_usd=None).ended())
    add(stored, *(rate.replace("model", "executor") for rate in RATES))
    assert (costs(stored), score_run(stored).spend_usd) == ([1.2], None)
    add(stored, *(rate.replace("model", "user") for rate in RATES))
    assert score_run(stored).spend_usd == pytest.approx(1.4)


@pytest.mark.parametrize(
    "overrides",
    [
        RATES[:1],
        [RATES[0], "model.price.output=-1"],
        [RATES[0], "model.price.output=nan"],
        [RATES[0], "model.price.output=1,2"],
        [*RATES, "model.price.cached=1"],
        [*RATES, "model.name=another"],
        [*RATES, "repeats=2"],
        [*RATES, "executor.price.input=1"],
        ["price.input=1"],
    ],
)
def test_a_bad_price_is_refused_and_changes_nothing(stored, overrides):
    stored.write_episode("one", Log().reply(cost_usd=None).ended())
    with pytest.raises(InputError):
        add(stored, *overrides)
    assert costs(stored) == [None]


def test_resume_names_an_upgrade_before_all_that_it_changed(tmp_path):
    write_task(tmp_path)
    folder = run(tmp_path, [FIX, "Done."], *PRICE).folder
    text = (folder / "config.yaml").read_text()

    def refusal(old, new, *more):
        config = yaml.safe_load(text.replace(*more or ("", "")))
        config["conditions"] = {
            name: new if name.startswith(old) else value
            for name, value in config["conditions"].items()
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        with pytest.raises(InputError) as error:
            runner.resume(folder, ["repeats=2"])
        return str(error.value)

    assert "litellm" in refusal("the price", "other")
    write_task(tmp_path, check_seconds=5)
    assert "0.0.9" in refusal("planmeter's version", "0.0.9", "target: builtin", "target: gone")
    assert "updated" in refusal("planmeter's prompts", "other", "hints:", "since_removed:")
