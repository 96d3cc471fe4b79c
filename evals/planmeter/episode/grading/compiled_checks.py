"""Tells whether a check's program in C, C++, Go or Rust ran to its end.

No hook sees such a program exit. So it is built once more, with a line that leaves a mark as its
`main` returns or as it exits by itself, and must leave the marks that it does with the reference.
"""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from planmeter.episode.grading.checks import Checks, run_checks
from planmeter.episode.grading.early_exit import CUT_SHORT, JUDGES, is_the_checks, text_of_check
from planmeter.episode.grading.proving import remembered, solution_files
from planmeter.sandbox.protocol import File, Overlay, Sandbox
from planmeter.tasks.task import Task

MARKS = "/tmp/planmeter-ended"
_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|h|hpp|go|rs)$")
_ALTERNATIVE = re.compile(r"\|\|(?! *(exit|false)\b)")
_MAIN = re.compile(r"(?m)^(?:int|func|(?:pub )?(?:async )?fn)\s+main\s*\([^{;]*\{")
_ARGUMENT = r"(?:[^()]|\((?:[^()]|\([^()]*\))*\))+"
_EXIT = re.compile(rf"\b(_?[eE]xit|quick_exit)\(({_ARGUMENT})\)")
_MAY_EXIT_WELL = re.compile(rb"\b(_?[eE]xit|quick_exit)\s*\((?!([1-9]\d?|EXIT_FAILURE)\))")
# What goes at the top of the file, first in `main`, and at the end. An exit skips each clean-up.
_C = (
    "static int planmeter_mark(int status); static void planmeter_end(int *status);\n#line 1\n",
    "int planmeter_status __attribute__((cleanup(planmeter_end), unused)) = 0;",
    "#include <stdio.h>\n"
    'static int planmeter_mark(int status) { FILE *file = fopen("MARK", "w");'
    " if (file) { fclose(file); } return status; }\n"
    "static void planmeter_end(int *status) { planmeter_mark(*status); }\n",
)
_GO = (
    '; import planmeter_os "os"',
    "defer planmeter_mark(0);",
    'func planmeter_mark(status int) int { planmeter_os.Create("MARK"); return status }\n',
)
_RUST = (
    "",
    "let _planmeter_end = PlanmeterEnd;",
    'fn planmeter_mark(status: i32) -> i32 { let _ = std::fs::write("MARK", ""); status }\n'
    "struct PlanmeterEnd;\n"
    "impl Drop for PlanmeterEnd { fn drop(&mut self) { planmeter_mark(0); } }\n",
)

Marks = dict[str, list[str]]  # for each check that passed, the programs that ran to their end


async def cut_short(
    sandbox: Sandbox, task: Task, work: Overlay, answer: str, silent: Checks
) -> dict[str, str]:
    """The failures of those checks, of these with no report, that the work ends before its time.

    Where the marked program does not build or pass, nothing is held against the work.
    """
    checks = {name: command for name, command in silent.items() if not _ALTERNATIVE.search(command)}
    programs = _programs(task, work) if checks and task.solutions else []
    if not programs or not _may_exit_well(task, work):
        return {}

    async def learn(folder: Path) -> None:
        found = []
        for solution in task.solutions:
            files = await solution_files(sandbox, task, solution)
            found.append(await _marks(sandbox, task, files, solution.answer, checks, programs))
        (folder / "marks.json").write_text(json.dumps(found), "utf-8")

    folder = await remembered(task, learn, "marks", checks, programs)
    references: list[Marks] = json.loads((folder / "marks.json").read_bytes())
    marks = await _marks(sandbox, task, work, answer, checks, programs)
    return {
        name: CUT_SHORT
        for name, left in marks.items()
        if all(set(left) < set(reference.get(name, ())) for reference in references)
    }


def _programs(task: Task, work: Overlay) -> list[str]:
    """The checks' files with a `main` that does more than start the code under test."""
    paths = filter(_COMPILED.search, {*task.fixture.files, *task.hidden})
    theirs = (work.keys() | task.solution_paths()) - task.hidden.keys()
    texts = {
        path: text_of_check(task, path)
        for path in paths
        if is_the_checks(task, path, work) and path not in theirs
    }
    return sorted(
        path for path, text in texts.items() if _MAIN.search(text) and JUDGES.search(text)
    )


def _may_exit_well(task: Task, work: Overlay) -> bool:
    """Whether any code under test can exit with 0. If none can, a second build is spared."""
    for path in filter(_COMPILED.search, {*task.fixture.files, *work}):
        file = work.get(path)
        content = file.content if file else task.fixture.original(path) or b""
        if not is_the_checks(task, path, work) and _MAY_EXIT_WELL.search(content):
            return True
    return False


async def _marks(
    sandbox: Sandbox,
    task: Task,
    files: Overlay,
    answer: str,
    checks: Checks,
    programs: Collection[str],
) -> Marks:
    marked = {
        path: File(_marked(path, text_of_check(task, path), f"{MARKS}/{number}").encode())
        for number, path in enumerate(programs)
    }
    hidden = {path: source for path, source in task.hidden.items() if path not in marked}
    listing = {
        name: f"rm -rf {MARKS}; mkdir {MARKS}; (\n{command}\n) >/dev/null 2>&1 && ls {MARKS}"
        for name, command in checks.items()
    }
    runs = await run_checks(
        sandbox, replace(task, hidden=hidden), {**files, **marked}, answer, listing, listing
    )
    return {name: run.output.split() for name, run in runs.items() if run.exit_code == 0}


def _marked(path: str, text: str, mark: str) -> str:
    top, first, end = {".go": _GO, ".rs": _RUST}.get(Path(path).suffix, _C)
    text = text.removeprefix("\ufeff")  # which a compiler takes only at the start
    package = re.search(r"(?m)^package main\b", text)
    start = package.end() if package else 0
    body = _EXIT.sub(r"\1(planmeter_mark(\2))", _MAIN.sub(rf"\g<0>{first}", text[start:]))
    return f"{text[:start]}{top}{body}\n{end.replace('MARK', mark)}"
