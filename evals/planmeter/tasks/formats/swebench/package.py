"""Asks the `swebench` package for a row's test commands, and to read the log of its tests.

That happens in a process of its own, which runs this file. As it ships, importing the package
loads the working directory's .env and the clients of Docker and Modal, and its `make_test_spec`
fetches files from GitHub. So only its recipes and parsers are loaded, and no client of any host.
"""

import json
import re
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from math import isclose
from types import SimpleNamespace
from typing import Any

ANSWER_SECONDS = 300
WORKDIR = "/testbed"  # in the images of the older rows, whose conda environment has this name too
_UNWANTED = ("requests", "datasets", "dotenv", "docker", "modal")


def is_installed() -> bool:
    return find_spec("swebench") is not None


def ask(question: str, requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the answer of `recipe` or `statuses` to each request, or {"error": CAUSE}."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", __file__, question],
            input=json.dumps(requests).encode(),
            capture_output=True,
            timeout=ANSWER_SECONDS,
            start_new_session=True,  # so that Ctrl-C reaches planmeter alone
        )
    except subprocess.TimeoutExpired:
        return [{"error": f"swebench gave no answer in {ANSWER_SECONDS} s"} for _ in requests]
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"The swebench package failed: {cause}")
    answers: list[dict[str, Any]] = json.loads(done.stdout)
    return answers


def _harness(name: str) -> Any:
    return import_module(f"swebench.harness.{name}")


def _parser(row: dict[str, Any]) -> Any:
    """From release 5 a row names its parser. Before that, its repository tells which it is."""
    parsers = _harness("log_parsers")
    name = row["log_parser"]
    if not name:
        return parsers.MAP_REPO_TO_PARSER[row["repo"]]
    for module in [module for key, module in sys.modules.items() if ".log_parsers." in key]:
        if name.startswith("parse_log") and hasattr(module, name):
            return getattr(module, name)
    raise LookupError(f"the installed swebench has no log parser named {name}")


def recipe(row: dict[str, Any]) -> dict[str, Any]:
    """The commands, image and kind of grading that a row of the older form leaves unsaid."""
    if row["has_script"]:
        _parser(row)
        return {}
    constants = _harness("constants")
    if not hasattr(constants, "MAP_REPO_VERSION_TO_SPECS"):
        raise LookupError("a row with no `eval_script` needs swebench 4.1, which has the recipes")
    recipes = constants.MAP_REPO_VERSION_TO_SPECS.get(row["repo"], {})
    row["version"] = _version_among(recipes, row)
    specs = recipes[row["version"]]
    _parser(row)
    commands = _harness("test_spec.create_scripts").make_eval_script_list(
        row, specs, WORKDIR.lstrip("/"), WORKDIR, row["base_commit"], row["test_patch"]
    )
    published = SimpleNamespace(
        instance_id=row["instance_id"],
        arch="x86_64",
        instance_image_tag="latest",
        namespace="swebench",
        is_remote_image=True,
    )
    return {
        "commands": commands,
        "image": _harness("test_spec.test_spec").TestSpec.instance_image_key.fget(published),
        "fail_only": row["repo"] in constants.FAIL_ONLY_REPOS,
    }


def _version_among(recipes: dict[str, Any], row: dict[str, Any]) -> str:
    """The row's version as the recipes spell it. One that is a number may stand for several."""
    given = row["version"]
    fitting = [version for version in recipes if _is_version(given, version)]
    if not fitting:
        raise LookupError(f"swebench has no recipe for {row['repo']} at version {given}")
    if any(recipes[version] != recipes[fitting[0]] for version in fitting):
        raise LookupError(
            f"its version is the number {given}, which may be {' or '.join(fitting)}. "
            "Save that column as text"
        )
    return fitting[0]


def _is_version(given: str | float, version: str) -> bool:
    if isinstance(given, str) or not re.fullmatch(r"\d+(\.\d+)?", str(version)):
        return given == version
    return isclose(given, float(version), rel_tol=1e-7)  # Parquet may hold it in 32 bits


def statuses(row: dict[str, Any]) -> dict[str, Any]:
    """The status of each of the row's `tests` that its `log` shows, and whether any test ran."""
    found = _parser(row)(row["log"], SimpleNamespace(**row))
    grading = _harness("grading")
    shown = {test: found[test] for test in row["tests"] if test in found}
    shown |= {test: "PASSED" for test in row["tests"] if grading.test_passed(test, found)}
    has_summary = hasattr(grading, "SUITE_RAN") and grading.SUITE_RAN.search(row["log"])
    return {
        "statuses": shown,
        "ran": bool(found or has_summary),
        "shows_no_failure": bool(found) and not {"FAILED", "ERROR"} & set(found.values()),
    }


def _load_bare_package() -> None:
    """Register the package without running its two `__init__` files, which import all of it."""
    for name in ("swebench", "swebench.harness"):
        spec = find_spec(name)
        if spec:
            sys.modules[name] = module_from_spec(spec)
    for name in _UNWANTED:
        sys.modules[name] = _Absent()  # type: ignore[assignment]


class _Absent:
    """Stands for a module, and for each name in it. A call to one does nothing."""

    def __getattr__(self, name: str) -> Any:
        return lambda *arguments, **options: None


def _main() -> None:
    function = {"recipe": recipe, "statuses": statuses}[sys.argv[1]]
    output, sys.stdout = sys.stdout, sys.stderr  # some parsers print
    _load_bare_package()
    _harness("grading")
    answers = []
    for request in json.load(sys.stdin):
        try:
            answers.append(function(request))
        except Exception as error:  # a stranger's code, on a stranger's row
            answers.append({"error": str(error) or repr(error)})
    json.dump(answers, output)


if __name__ == "__main__":
    _main()
