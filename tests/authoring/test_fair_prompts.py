"""The checks of a drafted prompt, and the model that writes it."""

import json

import pytest

from planmeter.authoring.history.change import Change
from planmeter.authoring.history.git import History, LogEntry
from planmeter.authoring.history.work import span_of
from planmeter.authoring.prompts.briefing import briefing_for
from planmeter.authoring.prompts.edit import EditedFile
from planmeter.authoring.prompts.fairness import Fairness
from planmeter.authoring.prompts.leaks import Solution
from planmeter.authoring.prompts.message import message_of, without_tests
from planmeter.authoring.prompts.needs import Baseline, needs_of
from planmeter.authoring.prompts.reply import ReplyReader, UnreadableReplyError
from planmeter.episode.grading.checks import MAIN
from planmeter.episode.grading.grade import Grade
from planmeter.episode.grading.reports.collect import CheckRun
from planmeter.episode.grading.rule import judge
from planmeter.episode.users.failure import report_failure
from planmeter.events import FileChange
from planmeter.tasks.catalog import load_task
from planmeter.tasks.proof import Expectation
from support.cli import planmeter
from support.endpoint import Endpoint
from support.project import bash, run, write_files, write_task
from support.repositories import commit, git

BEFORE = {
    "library/__init__.py": "",
    "library/fines.py": "def fine(days):\n    return days * 20\n",
    "library/desk.py": "LIMIT = dict(cap=3)\n",
    "tests/test_fines.py": "from library.fines import fine\n",
}
QUOTED = "return min(_daily_total(days), cap or days * 20)"
AFTER = {
    "library/errors.py": "class LateError(Exception):\n    pass\n",
    "library/fines.py": f"""\
from library.errors import LateError


def _daily_total(days):
    return days * 20


def fine(days, cap=None):
    if days < 0:
        raise LateError(f"{{days}} is not a number of days")
    {QUOTED}
""",
    "tests/test_fines.py": """\
import pytest
from library.fines import fine


def test_capped():
    assert fine(9, cap=50) == 50


def test_negative():
    from library.errors import LateError

    with pytest.raises(LateError, match="-1 is not a number of days"):
        fine(-1)


def test_uncapped():
    assert fine(9) == 180
""",
}
FAIR = (
    "Let `fine(days, cap=None)` take a highest amount. For negative days, raise the new "
    "`library.errors.LateError` with the message `N is not a number of days`. <b>Thanks</b>"
)
CAPPED, NEGATIVE, UNCAPPED = (
    f"tests/test_fines.py::test_{name}" for name in ("capped", "negative", "uncapped")
)
SYMPTOM = {"text": "Fines still grow past their cap.", "tests": [1]}
CONCERN = {
    "id": "no-cap",
    "remark": "Most branches set no cap.",
    "topics": ["default"],
    "answer": "With no cap, charge as before.",
    "symptom": "Fines at branches with no cap have changed.",
    "touches": ["library/fines.py"],
    "tests": [3],
}


def reply(request=FAIR, **details):
    details = json.dumps({"symptoms": [SYMPTOM], "concerns": [CONCERN]} | details)
    return (
        f"<checklist>\n</checklist>\n<request>\n{request}\n</request>\n<json>\n{details}\n</json>"
    )


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = tmp_path_factory.mktemp("history") / "library"
    repo.mkdir()
    git(repo, "init", "-q")
    commit(repo, "Start", BEFORE)
    commit(repo, "Cap fines", AFTER)
    return repo


@pytest.fixture(scope="module")
def reader(repo):
    history = History.of(repo)
    change = Change.of(history, span_of(history.commits("HEAD")[0]))
    fairness = Fairness(change)
    expected = Expectation(to_fix=[CAPPED, NEGATIVE], to_keep=[UNCAPPED])
    changes = [FileChange.between(one.path, one.before, one.after) for one in change.source_edits]
    return ReplyReader(fairness, briefing_for(change, expected, fairness.needs), changes)


@pytest.mark.parametrize(
    ("prompt", "kinds"),
    [
        (FAIR, []),
        (FAIR.replace("cap=None", "limit=None"), ["lacks"]),
        (FAIR.replace("`fine(days, cap=None)`", "`fine`, with `cap`,"), ["lacks"]),
        (FAIR.replace("library.errors.", ""), ["lacks"]),
        (FAIR.replace("a number of", "a count of"), ["lacks"]),
        (f"{FAIR}\n```py\n{QUOTED.replace(', ', ',')}\n```", ["leaks", "leaks"]),
        (f"{FAIR} Use a helper, `_daily_total`.", ["leaks"]),
        (f"{FAIR} See test_capped.", ["tests"]),
        (f"{FAIR} Details are in #412.", ["vague"]),
        ("Cap fines", ["lacks", "vague"]),
    ],
)
def test_a_prompt_gives_what_the_tests_need_and_no_more(reader, prompt, kinds):
    assert [flag.kind for flag in reader.fairness.flags(prompt)] == kinds


@pytest.mark.parametrize(
    ("path", "before", "after", "test_path", "test", "expected"),
    [
        (
            "src/get.ts",
            "export const get = (url: string) => send(url, { headers })\n",
            "type Options = {\n  retries?: number\n}\n"
            "export const get = (url: string, options: Options) => {\n"
            "  const attemptCount = 0 // never giveUp\n"
            "  throw new Error(`Gave up on ${url} for good`)\n}\n",
            "src/get.test.ts",
            "it('counts each attemptCount', () => {\n  const attemptCount = 2 // giveUp\n"
            "  expect(() => get('/a', { retries: attemptCount, headers })).toThrow(/^Gave up on/)\n"
            "})\n",
            {"get", "retries", "Gave up on"},
        ),
        (
            "mux.go",
            "package mux\ntype Config struct {\n}\n",
            "package mux\ntype Config struct {\n\tMaxDepth int\n}\n"
            'var ErrTooDeep = errors.New("mux: too deep")\n'
            "func (c Config) Walk(root string) error { return nil }\n",
            "mux_test.go",
            'func TestWalk(t *testing.T) {\n\terr := Config{MaxDepth: 1}.Walk("/")\n'
            "\tif err != ErrTooDeep {\n\t}\n}\n",
            {"MaxDepth", "ErrTooDeep", "Walk"},
        ),
        (
            "src/main/java/Mode.java",
            "enum Mode { LAX }\n",
            "enum Mode { LAX, STRICT }\n",
            "src/test/java/ModeTest.java",
            "class ModeTest { void strict() { check(Mode.STRICT, Mode.LAX); } }\n",
            {"STRICT"},
        ),
        (
            "src/main/java/shop/Till.java",
            "",
            "package shop;\nclass Till {}\n",
            "src/test/java/shop/TillTest.java",
            "package shop;\nclass TillTest { Till till; }\n",
            {"src/main/java/shop/Till.java", "shop", "Till"},
        ),
        (
            "till/till.go",
            "",
            "package till\nfunc Open() {}\n",
            "till/till_test.go",
            "package till\nfunc TestOpen() { Open() }\n",
            {"till/till.go", "till", "Open"},
        ),
        (
            "options.py",
            "def read(meta):\n    pass\n",
            "def read(meta):\n    return getattr(meta, 'timeformat', None)\n",
            "tests/test_options.py",
            "class Meta:\n    timeformat = '%H'\n",
            {"timeformat"},
        ),
        (
            "help.py",
            "def show():\n    pass\n",
            'def show():\n    return "Positional arguments:"\n',
            "tests/test_help.py",
            'def test_it():\n    check(\n        """\nPositional arguments:\n""",\n    )\n',
            {"Positional arguments"},
        ),
        (
            "cli.py",
            "def main():\n    pass\n",
            'def main():\n    add("--dry-run")\n    print("Nothing was sent.")\n',
            "tests/test_cli.py",
            'def test_it():\n    """Nothing was sent."""\n    run("send --dry-run")\n',
            {"--dry-run"},
        ),
    ],
)
def test_needs_in_each_language(path, before, after, test_path, test, expected):
    baseline = Baseline([(path, before)] if before else [])
    needs = needs_of([EditedFile(test_path, "", test)], [EditedFile(path, before, after)], baseline)
    assert {need.text for need in needs} == expected


@pytest.mark.parametrize("path", ["tool.sh", "tool.bash"])
def test_a_line_of_a_shell_script_is_a_quotation_too(path):
    line = "total=$(( $(wc -l <$1) * 20 ))"
    assert Solution([EditedFile(path, "", f"{line}\n")], []).quoted_in(f"Use {line}.") == [line]


def test_the_writer_is_shown_the_tests_that_matter_most_and_the_rest_is_flagged(repo):
    history = History.of(repo)
    change = Change.of(history, span_of(history.commits("HEAD")[0]))
    many = [f"tests/test_area.py::test_{number}" for number in range(5000)]

    def briefing(**tests):
        return briefing_for(change, Expectation(**tests), [])

    usual = briefing(to_fix=many[:400], to_keep=[*many[400:], UNCAPPED])
    assert [test.title for test in usual.tests.values()][:401] == [*many[:400], UNCAPPED]
    assert not usual.unseen
    huge = briefing(to_fix=many)
    assert [test.title for test in huge.tests.values()] + huge.unseen == many
    assert len(huge.text) < 60_000


def test_a_message_loses_its_trailers_and_the_names_of_tests():
    message = (
        "Cap fines (#12)\n\nFines grew for ever. It is shown by test_capped.\n\n* fix lint\n\n"
        "* add tests\n\nNote: branches may differ.\n\nFixes #7, #8\nChange-Id: I12\n"
        "Co-authored-by: editor <e@example.invalid>\n(cherry picked from commit abc)"
    )
    cleaned = without_tests(message_of([LogEntry("a", ["b"], 0, message)]), ["test_capped"])
    assert cleaned == "Cap fines\n\nFines grew for ever.\n\nNote: branches may differ."


@pytest.mark.parametrize(
    "change",
    [
        {"tests": [9]},
        {"tests": []},
        {"touches": ["library/desk.py"]},
        {"remark": f"Write `{QUOTED}`."},
    ],
)
def test_a_concern_that_nothing_proves_or_that_leaks_is_dropped(reader, change):
    draft = reader.read(reply(concerns=[CONCERN, CONCERN | {"id": "bad"} | change]))
    assert [(concern.id, concern.tests) for concern in draft.concerns] == [("no-cap", [UNCAPPED])]
    assert [flag.kind for flag in draft.faults] == ["dropped"]


def test_a_symptom_needs_a_test_that_fails_before_the_change(reader):
    draft = reader.read(reply(symptoms=[SYMPTOM, SYMPTOM | {"tests": [3]}]))
    assert [symptom.tests for symptom in draft.symptoms] == [[CAPPED]] and draft.faults


def test_the_writer_cannot_waive_a_name_that_the_solution_defines(reader):
    for name, is_a_fault in (("LateError", True), ("cap", False)):
        draft = reader.read(reply(FAIR.replace(name, "x"), not_needed={name: "It is plain."}))
        assert draft.flags and bool(draft.faults) == is_a_fault


@pytest.mark.parametrize("text", ["", FAIR, reply()[:-20], reply(symptoms="none"), reply(" ")])
def test_a_reply_in_another_form_is_refused(reader, text):
    with pytest.raises(UnreadableReplyError):
        reader.read(text)


def test_a_repair_round_hears_only_the_symptoms_of_the_tests_that_fail(tmp_path):
    concern = {"id": "no-cap", "symptom": "Changed.", "tests": [UNCAPPED]}
    symptoms = [{"text": "Uncapped.", "tests": [CAPPED]}]
    task = load_task(str(write_task(tmp_path, symptoms=symptoms, concerns=[concern])))
    tests = [CAPPED, NEGATIVE, UNCAPPED]
    told = []
    for failing in tests:
        checked = CheckRun(1, "", dict.fromkeys(tests, "passed") | {failing: "failed"})
        found = judge(task, [{MAIN: Expectation(to_fix=tests)}], {MAIN: checked}, {})
        text = report_failure(task, Grade(found.failures, missed=found.blamed)).text
        told.append([word for word in ("Uncapped.", "Changed.", "test_") if word in text])
    assert told == [["Uncapped."], ["test_"], ["Changed."]]


@pytest.mark.optin
def test_a_writer_is_sent_back_and_goes_on_after_an_outage(repo, tmp_path):
    script = [reply(f"Cap fines as the desk asked, with `{QUOTED}`."), reply()]

    def write(endpoint, status=0):
        preset = f"{{defaults: [local, _self_], name: scribe, api_base: '{endpoint.url}', "
        preset += "retry_seconds: 0, price: {input: 1, output: 1}}"
        write_files(tmp_path, {"conf/model/scribe.yaml": preset})
        words = ["new-task", "--repo", repo, "--writer", "scribe"]
        return planmeter(*words, cwd=tmp_path, status=status).stdout

    with Endpoint([{"text": "", "fail": [500] * 9}]) as endpoint:
        assert "$" in write(endpoint, status=2).splitlines()[0]
    with Endpoint(script) as endpoint:
        write(endpoint)
        write(endpoint)
    first, second = endpoint.requests
    assert "test_negative" in first.text and QUOTED in first.text
    assert "`LateError`" in second.body["messages"][-1]["content"]
    [folder] = tmp_path.glob("tasks/*")
    spec = load_task(str(folder)).spec
    assert (spec.prompt, spec.written_by) == (FAIR, "scribe")
    assert (spec.symptoms[0].tests, spec.concerns[0].tests) == ([CAPPED], [UNCAPPED])
    assert "&lt;b&gt;Thanks" in (tmp_path / "drafts/review.html").read_text()
    planmeter("validate", folder, cwd=tmp_path)
    folder.rename(tmp_path / "tasks/greet")
    result = run(tmp_path, [bash("echo >> library/desk.py"), "Done."], "limits.repair_rounds=1")
    [told] = result.events("user")
    assert SYMPTOM["text"] in told["text"] and CONCERN["symptom"] not in told["text"]
    assert "scribe" in "".join(path.read_text() for path in tmp_path.glob("**/report.md"))


def test_what_only_annotates_types_is_no_need():
    head = "from __future__ import annotations\nimport typing\nfrom typing import Final\n"
    needs = needs_of(
        [EditedFile("tests/test_a.py", "", f"{head}days: Final[typing.Any] = fines.RATE\n")],
        [EditedFile("fines.py", "pass\n", f"{head}RATE: Final[typing.Any] = 2\n")],
        Baseline([]),
    )
    assert {need.text for need in needs} == {"RATE"}


def test_what_python_or_the_old_tests_already_give_is_no_need():
    old = "def fine(days, rate=1):\n    return days * rate\n"
    new = (
        "import warnings\n\n\ndef _total(days, rate):\n    return hasattr(days, 'a')\n\n\n"
        "def fine(days, rate=1, cap=None):\n    warnings.warn('', FutureWarning)\n"
    )
    known = "def test_old():\n    fine(1, rate=2)\n"
    added = (
        "def test_new():\n    with warnings.catch_warnings(category=FutureWarning):\n"
        "        assert hasattr(fine(1, rate=3, cap=2), 'real')\n"
    )
    needs = needs_of(
        [EditedFile("tests/test_fines.py", known, known + added)],
        [EditedFile("fines.py", old, new)],
        Baseline([("fines.py", old), ("tests/test_fines.py", known)]),
    )
    assert {need.text for need in needs} == {"fine", "cap", "FutureWarning"}
