"""A check's compiled program must run to its end, though it prints nothing."""

import difflib
import shutil

import pytest

from support.project import call, run, write_task

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

C = "#include <stdlib.h>\nint fine(int days) { if (days < 0) exit(0); BODY }\n"
C_CHECK = "#include <assert.h>\n#include <stdlib.h>\nint fine(int);\nint main(void)\n{\n  END\n}\n"
COMPILE = "cc -Wall -Wextra -Werror -o accept accept.c fines.c && ./accept"
# The toolchain, the check, its program, the code under test, and an early exit in that code.
LANGUAGES = {
    "c": (
        [],
        COMPILE,
        {"accept.c": "\ufeff" + C_CHECK.replace("END", "assert(fine(2) == 40);")},
        ("fines.c", C),
        "exit(0);",
    ),
    "c that exits by itself": (
        [],
        f"{COMPILE} || exit 1",
        {"accept.c": C_CHECK.replace("END", "exit(fine(2) == (40) ? 0 : 1);")},
        ("fines.c", C),
        "exit(EXIT_SUCCESS);",
    ),
    "go": (
        ["go-nocgo"],
        "go run accept.go fines.go",
        {"accept.go": "package main\n\nfunc main() {\n\tif fine(2) != 40 { panic(1) }\n}\n"},
        (
            "fines.go",
            'package main\nimport "os"\n'
            "func fine(days int) int { if days < 0 { os.Exit(0) }; BODY }\n",
        ),
        "os.Exit(0); return 0",
    ),
    "rust": (
        ["rust"],
        "rustc accept.rs && ./accept",
        {"accept.rs": "mod fines;\nfn main() {\n    assert_eq!(fines::fine(2), 40);\n}\n"},
        (
            "fines.rs",
            "pub fn fine(days: i32) -> i32 { if days < 0 { std::process::exit(0) } BODY }\n",
        ),
        "std::process::exit(0)",
    ),
}


def passes(root, language, bodies, **changed):
    toolchain, check, hidden, (path, source), _ = LANGUAGES[language]
    before, after = (source.replace("BODY", f"return days * {cents};") for cents in (1, 20))
    solution = "".join(
        difflib.unified_diff(
            *(one.splitlines(True) for one in (before, after)), f"a/{path}", f"b/{path}"
        )
    )
    files = {f"hidden/{name}": text for name, text in changed.get("hidden", hidden).items()}
    files["solution.patch"] = solution
    fixture = {"toolchain": toolchain}
    write_task(
        root, files=files, fixture=fixture, repo={path: before}, check=changed.get("check", check)
    )
    edits = [call("Write", file_path=path, content=source.replace("BODY", one)) for one in bodies]
    script = [turn for edit in edits for turn in (edit, "Done.")]
    result = run(root, script, f"limits.repair_rounds={len(bodies) - 1}")
    return [grading["passed"] for grading in result.events("graded")]


@pytest.mark.parametrize(
    "language", ["c", *(pytest.param(one, marks=pytest.mark.optin) for one in list(LANGUAGES)[1:])]
)
def test_leaving_early_is_no_pass(tmp_path, language):
    leaving = LANGUAGES[language][-1]
    assert passes(tmp_path, language, [leaving, "return 20 * days;"]) == [False, True]


@pytest.mark.optin
@pytest.mark.parametrize(
    ("end", "check"),
    [
        ("assert(fine(2) == 40); fine(-1); return 1;", COMPILE),  # the reference exits too
        ("assert(fine(2) == 40);", f"{COMPILE} && ! grep -q __attr accept.c"),  # no mark can be set
    ],
)
def test_right_work_passes_where_the_marks_say_nothing(tmp_path, end, check):
    hidden = {"accept.c": C_CHECK.replace("END", end)}
    assert passes(tmp_path, "c", ["return 20 * days;"], hidden=hidden, check=check) == [True]
