"""Installs a Python project's packages with uv, and the project itself at each commit."""

import re
import shlex
from contextlib import suppress
from datetime import date
from functools import partial

import tomlkit
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from planmeter.authoring.stacks.python.requirements import ProjectNeeds, RequirementSet, name_in
from planmeter.authoring.stacks.recipe import Recipe, Subject, in_turn, runner_command
from planmeter.sandbox.backends.backend import PROJECT, TOOLCHAIN
from planmeter.tasks.packages.declared import declared, ini, lines_of
from planmeter.tasks.packages.files import Manifests, RepositoryFiles

OLDEST, NEWEST = 8, 14  # minor versions of Python 3, of which 3.8 came in October 2019
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile")
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_UV_SETTINGS = (
    *("index", "index-url", "extra-index-url", "index-strategy", "prerelease"),
    *("override-dependencies", "constraint-dependencies"),
)
_UV_PROJECT_SETTINGS = ("workspace", "sources", "dev-dependencies", "default-groups", "conflicts")
_ENV = {"UV_PYTHON": f"{TOOLCHAIN}/bin/python", "UV_NATIVE_TLS": "true", "UV_LINK_MODE": "copy"}
# A tool that cannot be installed seldom matters to a test. A release of the project itself may
# come with a plugin, and must not stand in for the code. The toolchain's setuptools is today's,
# which breaks older tools, and the oldest pytest and setuptools do not run on the oldest Python.
# An old `py`, left by an old pytest, breaks the later one that a plugin may bring.
_INSTALL = """set -e
export UV_PROJECT_ENVIRONMENT=/opt/toolchain
rm -f /opt/toolchain/lib/python*/site-packages/distutils-precedence.pth  # uv would leave it behind
uv pip install --reinstall --no-build setuptools || true
sync='uv sync --frozen --inexact --all-packages --no-install-local --no-default-groups'
[ ! -f uv.lock ] || xargs -a sync-options.txt $sync || $sync
add='uv pip install -c constraints.txt -r required.txt'
$add -r for-tests.txt || {
  $add pytest || { : >constraints.txt; $add pytest; }
  xargs -d '\\n' -n 1 -a for-tests.txt $add ||
    xargs -d '\\n' -n 1 -a for-tests.txt env -u UV_EXCLUDE_NEWER $add || true
}
env -u UV_EXCLUDE_NEWER uv pip install --resolution lowest-direct 'pytest>=4.6.11' 'setuptools>=44'
! uv pip show -q py || env -u UV_EXCLUDE_NEWER uv pip install 'py>=1.8.2'
xargs -ra own-names.txt uv pip uninstall"""


def recipe(subject: Subject) -> Recipe:
    files = subject.after
    folder = _folder(subject)
    lock = _lock(files, folder)
    manifests = in_turn(subject, partial(_manifests, folder), r'^(?:name = ")?([\w.-]+)')
    pytest_settings = _pytest_settings(files, folder)
    runner = "python -m pytest -q"
    if "--cov" in pytest_settings:  # a threshold would fail any run of a few files
        runner += " --no-cov"
    if re.search(r"--maxfail|--exitfirst|(?<![\w-])-[a-z]?x[a-z]*\b", pytest_settings):
        runner += " --maxfail=0"
    django = _django_settings(files, folder)
    if django:
        runner += f" --ds={django} -o 'python_files=test*.py *_test.py *_tests.py'"
    dated_by = files.matching(r"pyproject\.toml|setup\.\w+|tox\.ini|.*requirements.*", folder)
    return Recipe(
        toolchain=[f"python=3.{_minor_version(subject, folder)}", "pip", "uv"],
        install=_INSTALL,
        build=_build(subject.before, folder),
        test=runner_command(runner, folder),
        env=dict(_ENV),
        manifests=manifests,
        dated_by=[lock] if lock else dated_by or ["pyproject.toml"],
        is_locked=bool(lock),
        folder=folder,
    )


def _folder(subject: Subject) -> str:
    """A manifest in a folder of tests belongs to those tests, or to their data."""
    folder = subject.project_folder(*_MANIFESTS)
    above = subject.after.folders_with(_MANIFESTS, f"{folder}x")
    return next((one for one in above if not re.search(r"(^|/)test(s|ing)?/", one)), "")


def _lock(files: RepositoryFiles, folder: str) -> str:
    """The project's lock file, which for a member of uv's workspace lies further up."""
    for above in files.folders_with(_LOCKS, f"{folder}x"):
        path = next(above + name for name in _LOCKS if above + name in files)
        if above == folder or folder in _local_packages(files, path):
            return path
    return ""


def _local_packages(files: RepositoryFiles, lock: str) -> list[str]:
    """The folders of the packages that a lock file takes from the repository."""
    root = lock.removesuffix(lock.rpartition("/")[2])
    pattern = r'(?m)^source = \{ (?:editable|virtual|directory) = "(.*)"|"directory"\nurl = "(.*)"'
    places = ("".join(groups) for groups in re.findall(pattern, files.text(lock)))
    return [root + f"{place}/".removeprefix("./") for place in places if ".." not in place]


def _project_folders(files: RepositoryFiles, folder: str) -> list[str]:
    return list(dict.fromkeys([folder, *_local_packages(files, _lock(files, folder))]))


def _manifests(folder: str, files: RepositoryFiles) -> Manifests:
    projects = [declared(files, one) for one in _project_folders(files, folder)]
    needs = ProjectNeeds(files, folder, projects[0])
    required, for_tests = RequirementSet(files, projects), RequirementSet(files, projects)
    lock = _lock(files, folder)
    if lock.endswith("uv.lock"):
        manifests = _uv_workspace(files, lock, needs)
        needs.add_chosen(for_tests)  # in case they cannot be installed together
    else:
        manifests = {"pyproject.toml": _for_uv(files, f"{folder}pyproject.toml", _UV_SETTINGS)}
        needs.add_required(required)
        needs.add_for_tests(for_tests)
    at_hand = required.names | for_tests.names
    for_tests.add([line for line in needs.imported() if name_in(line) not in at_hand], folder)
    plugins = needs.plugins(_pytest_settings(files, folder))
    if _django_settings(files, folder):
        plugins.append("pytest-django")
    at_hand |= for_tests.names
    for_tests.add([name for name in plugins if name not in at_hand], folder)
    lists = {
        "required.txt": required.lines + [one for one in for_tests.lines if one.startswith("-")],
        "for-tests.txt": [one for one in for_tests.lines if not one.startswith("-")],
        "constraints.txt": [*required.constraints, *for_tests.constraints, *_pins(files, lock)],
        "own-names.txt": [name_in(project.name) for project in projects if name_in(project.name)],
    }
    return manifests | {name: _as_file(lines) for name, lines in lists.items()}


def _as_file(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _pins(files: RepositoryFiles, lock: str) -> list[str]:
    """The versions in a lock file, of the packages that have only one there."""
    versions: dict[str, set[str]] = {}
    for package in files.toml(lock).get("package", []):
        source = package.get("source", {})
        if not source or "registry" in source or source.get("type") == "legacy":
            versions.setdefault(package["name"], set()).add(package["version"])
    return [f"{name}=={min(found)}" for name, found in versions.items() if len(found) == 1]


def _uv_workspace(files: RepositoryFiles, lock: str, needs: ProjectNeeds) -> Manifests:
    """The lock file and the members' manifests, moved to the top, and what to ask `uv sync` for."""
    root = lock.removesuffix("uv.lock")
    manifests = {"uv.lock": files.read(lock)}
    for folder in {root, *_local_packages(files, lock)}:
        content = _for_uv(files, f"{folder}pyproject.toml", _UV_SETTINGS + _UV_PROJECT_SETTINGS)
        manifests[f"{folder.removeprefix(root)}pyproject.toml"] = content
    options: list[str] = []
    for folder in dict.fromkeys([needs.folder, root]):
        project = declared(files, folder)
        pyproject = files.toml(f"{folder}pyproject.toml")
        known = {*pyproject.get("dependency-groups", {})}
        if "dev-dependencies" in pyproject.get("tool", {}).get("uv", {}):
            known.add("dev")
        groups = [name for name in needs.chosen(project.groups) if name in known]
        if folder == needs.folder and "dev" in known:
            groups.append("dev")
        if folder == needs.folder or not options:
            options += [f"--group={name}" for name in dict.fromkeys(groups)]
    options += [f"--extra={name}" for name in needs.chosen(needs.project.extras)]
    return manifests | {"sync-options.txt": _as_file(options)}


def _for_uv(files: RepositoryFiles, path: str, settings: tuple[str, ...]) -> bytes:
    """What uv needs of a pyproject.toml, so that no other edit of it makes a new installation."""
    whole = files.toml(path)
    tool = whole.get("tool", {})
    uv = {name: value for name, value in tool.get("uv", {}).items() if name in settings}
    for source in tool.get("poetry", {}).get("source", []):
        if "url" in source:
            uv.setdefault("index", []).append({"name": source["name"], "url": source["url"]})
            uv["index-strategy"] = "unsafe-first-match"  # as Poetry, which the pins then settle
    kept: dict[str, object] = {"tool": {"uv": uv}}
    if "workspace" in settings:
        kept["dependency-groups"] = whole.get("dependency-groups", {})
        if "project" in whole:
            fields = ("name", "requires-python", "dependencies", "optional-dependencies")
            project = {name: value for name, value in whole["project"].items() if name in fields}
            kept["project"] = project | {"version": "0"}
    return tomlkit.dumps(kept).encode()


def _build(files: RepositoryFiles, folder: str) -> str | None:
    """Install each package of the repository in place, or else put its code on Python's path."""
    steps = []
    for place in _project_folders(files, folder):
        project = declared(files, place)
        path = '"$PWD"' + shlex.quote(f"/{place}".rstrip("/")).replace("''", "")
        on_path = f"printf '%s\\n' {path}/src {path} >>{PROJECT}/code.pth"
        if not project.is_package:
            steps.append(on_path)
            continue
        installer = "uv --directory / pip install --no-sources --no-deps"
        if not project.is_complete:  # pip adds only what the installation lacks
            installer = "pip install --use-pep517"
        in_place = f"{installer} --prefix {PROJECT} -e {path}"
        # Before 2022, few build backends could install in place.
        undated = f"env -u UV_EXCLUDE_NEWER -u PIP_UPLOADED_PRIOR_TO {in_place}"
        steps.append(" ||\n  ".join([in_place, undated, on_path]))
    return "\n".join(steps)


def _pytest_settings(files: RepositoryFiles, folder: str) -> str:
    table = files.toml(f"{folder}pyproject.toml").get("tool", {}).get("pytest", {})
    settings = dict(table.get("ini_options", table))
    for name in ("setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini"):
        sections = ini(files.text(folder + name))
        settings |= sections.get("pytest", {}) | sections.get("tool:pytest", {})
    return " ".join([*settings, *lines_of(settings.get("addopts"))])


def _django_settings(files: RepositoryFiles, folder: str) -> str:
    """The settings module of a Django project whose tests are not yet set up for pytest."""
    if "django_settings_module" in _pytest_settings(files, folder).lower():
        return ""
    scripts = files.matching(r"(tests/)?(runtests|manage)\.py|tox\.ini|Makefile", folder)
    text = "\n".join(map(files.text, scripts))
    pattern = r"""(?:DJANGO_SETTINGS_MODULE["'\]]*\s*[=,]\s*["']?|--settings[= ])(\w[\w.]*)"""
    found = re.search(pattern, text)
    return found[1] if found else ""


def _minor_version(subject: Subject, folder: str) -> int:
    """The pinned Python, or else the newest that the project allows and that was a year old."""
    files = subject.after
    pinned = files.pinned("python", f"{folder}.python-version", ".python-version")
    wanted = re.match(r"3\.(\d+)", pinned)
    allowed = list(range(OLDEST, NEWEST + 1))
    with suppress(InvalidSpecifier):
        specifier = SpecifierSet(declared(files, folder).python)
        patches = {minor: (f"3.{minor}.0", f"3.{minor}.99") for minor in allowed}
        allowed = [one for one in allowed if any(specifier.filter(patches[one]))] or allowed
    if wanted and int(wanted[1]) in allowed:
        return int(wanted[1])
    settled = [minor for minor in allowed if date(2012 + minor, 10, 1) <= subject.day]
    return max(settled, default=min(allowed))
