"""An image's programs and variables are the task's, and never upset planmeter's own scripts."""

from pathlib import Path

import pytest

from planmeter.episode.grading.reports.collect import run_check
from planmeter.episode.grading.verifier.artifacts import collected, lay_down
from planmeter.episode.grading.verifier.scripts import upload
from planmeter.sandbox.backends.bubblewrap.sandbox import Bubblewrap
from planmeter.sandbox.protocol import Environment, Options
from planmeter.tasks.fixture import load_fixture
from planmeter.tasks.verifier import Artifact, OwnContainer
from support.images import tiny_image
from support.sandboxes import opened

GO = """#!/bin/sh
echo '{"Action":"pass","Package":"app","Test":"TestA"}'
"""
# As BusyBox's programs do, it refuses some of GNU's options.
LESSER = """#!/bin/sh
case "$*" in *--hard-*|*--keep-*|*-cnewer*) echo unrecognized option >&2; exit 1;; esac
exec "/usr/bin/${0##*/}" "$@"
"""
# As pyenv's does for the version `system`, it starts the first other program of its name.
SHIM = '''#!/bin/bash\nexec "$(PATH=${PATH/\\/shims:} type -P python)"'''
FILES = {
    "app/pom.xml": "",
    "out/answer": "42",
    "usr/local/bin/go": GO,
    "usr/local/bin/python": "#!/bin/sh\necho $PWD\n",
    "etc/start.sh": "set -u; cd /app; echo Welcome",
}
IMAGES = {
    "no bash": {"programs": "sh"},
    "lesser programs": {"files": {"usr/local/bin/tar": LESSER, "usr/local/bin/find": LESSER}},
    "shim": {"files": {"shims/python": SHIM}, "env": {"PATH": "/shims:/usr/local/bin:/usr/bin"}},
    "variables": {"env": {"BASH_ENV": "/etc/start.sh", "TAR_OPTIONS": "--gzip"}},
}
REPORT = "<testsuite><testcase classname='b' name='c'/></testsuite>"


@pytest.fixture(scope="module")
def sandbox():
    return Bubblewrap()


@pytest.fixture(params=IMAGES)
def image(request):
    recipe = IMAGES[request.param]
    return tiny_image(**recipe | {"files": FILES | recipe.get("files", {})}, workdir="/app")


@pytest.fixture
def box(sandbox, image):
    environment = Environment(Path("unused"), (), image, image=image, workdir="", in_image=True)
    with opened(sandbox, environment) as workspace:
        yield workspace


def test_a_check_runs_unchanged_and_reports_its_tests(box):
    maven = f'sleep 0.02; mkdir a-reports; echo "{REPORT}" >a-reports/TEST-b.xml'
    check = f"go test; {maven}; cd /out; python"
    run = box.wait(run_check(box.workspace, check, 10, "/app"))
    assert (run.exit_code, run.output) == (0, "/out\n")
    assert list(run.tests.values()) == ["passed", "passed"]


def test_a_verifier_gets_its_files_and_artifacts(sandbox, image, box, tmp_path):
    (tmp_path / "fixture.yaml").write_text(f"image: {image}")
    fixture = load_fixture(tmp_path)
    container = OwnContainer(fixture, None, (), (Artifact("/out"),))
    archives = box.wait(collected(sandbox, fixture, container, Options()))
    box.sh("rm -r /out")
    box.wait(lay_down(box.workspace, archives))
    assert box.wait(upload(box.workspace, {"/tests/a": b"a"})) == ""
    assert box.sh("cat /out/answer /tests/a") == "42a"
