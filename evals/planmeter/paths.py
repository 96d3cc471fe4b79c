"""What the path of a repository's file says of it, and what stands for that path."""

import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase

_TEST_PATH = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__mocks__|__snapshots__|hidden_tests|testdata)/"
    r"|(^|/)(test_[^/]*\.py|tests?\.(py|[cm]?[jt]s)|conftest\.py)$"
    r"|_test\.\w+$|\.(test|spec)\.[cm]?[jt]sx?$"
)
_DOCUMENT = re.compile(
    r"\.(?:mdx?|markdown|rst|adoc)$|^docs?/"
    r"|(?:^|/)(?:README|CHANGELOG|llms\.txt|changelog\.d/|newsfragments/|releasenotes/)"
    r"|(?:^|/)(?:ChangeLog|CHANGES|HISTORY|NEWS|AUTHORS|CONTRIBUTORS|LICEN[CS]E)(?:\.txt)?$"
)
_CHANGELOG = re.compile(
    r"(?:^|/)(?:CHANGELOG|ChangeLog|CHANGES|HISTORY|NEWS)(?:\.(?:md|rst|txt|adoc))?$"
    r"|(?:^|/)(?:changelog\.d|newsfragments|releasenotes|\.changeset)/"
    r"|^(?:docs/)?(?:changes|changelogs?|news)/[^/]+\.(?:md|rst|feature|enhancement|(?:bug)?fix|doc"
    r"|removal|deprecation|breaking|misc)$"
)
_CONTENTS = re.compile(
    r"(?:^|/)(?:mkdocs\.ya?ml|_toc\.yml|sidebars\.(?:json|[jt]s)|SUMMARY\.md)$"
    r"|(?:^|/)docs?/(?:[^/]+/)*(?:index|README)\.(?:mdx?|rst)$"
)
_DOCUMENTS_FOLDER = re.compile(r"/docs?/")
# Data, settings, markup, schemas and shell scripts. Any other ending may be a language.
_NOT_CODE = re.compile(
    r"""(?:^|/)(?:\.?[^./]*|\.env\.[^/]*|(?:Docker|Container)file[^/]*)$ | \.(?:
        json[c5l]? | ndjson | ya?ml | toml | ini | cfg | cnf | conf(?:ig)? | properties | env | xml
        | plist | lock | mod | sum | work | in | txt | mdx? | markdown | rst | adoc | tex | [ct]sv
        | log | out | dat | html? | s?css | sass | less | svg | j2 | jinja2? | ejs | hbs | pug
        | tmpl | tpl | template | example | sample | dist | sql | prisma | graphql | gql | proto
        | tf | tfvars | hcl | service | timer | socket | cron | pot? | snap | map | patch | diff
        | typed | gradle | gradle\.kts | csproj | sln | mk | cmake | dockerfile | sh | bash
        | feature | http | png | jpe?g | gif | ico | pdf | db | sqlite3? | pem | info | bak | orig
        | tmp | golden
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_LITTER = re.compile(
    r"""(?:^|/)(?:
        \.coverage(?:\.[^/]+)?
        | (?:coverage|cobertura|clover|jacoco)(?:-final|-summary)?\.(?:xml|json|out)
        | lcov\.info | cover\.out | (?:junit|TEST-|test-results?)[^/]*\.xml | \.eslintcache
    )$
    | \.(?:lcov|tsbuildinfo|pyc)$
    | (?:^|/)(?:htmlcov|lcov-report|\.nyc_output|node_modules|__pycache__|\.hypothesis
        | \.(?:pytest|mypy|ruff)_cache | [^/]+\.egg-info)/""",
    re.VERBOSE,
)
_LOCK_FILE = re.compile(
    r"(?:^|/)(?:go\.(?:work\.)?sum|npm-shrinkwrap\.json|Package\.resolved|pylock\.[\w.]*toml)$"
    r"|[.-]lock\.(?:json|ya?ml|hcl)$|\.(?:lockb?|lockfile)$"
)
_GENERATED_SOURCE = re.compile(
    r"\.(?:min\.(?:js|css)|(?:js|css|ts)\.map|pb(?:\.gw)?\.(?:go|cc|h)|g\.dart|generated\.\w+)$"
    r"|\.(?:snap|ambr)$|_pb2(?:_grpc)?\.pyi?$|(?:^|/)__generated__/"
)
_INSTALLATION = re.compile(r"(?:[^/]+/)*?(?:node_modules|\.husky/_)(?=/)|.+(?=/pyvenv\.cfg$)")
_FEWEST_COPIED = 5  # a new folder may share fewer names with the repository by chance
_PLAN_FOLDER = re.compile(r"(^|/)\.(claude[^/]*|opencode|qwen|gemini(/tmp/.+)?)/plans/")
# A new migration's number cannot be known beforehand, so plans write `xxxx_add_column.py`.
_PLACEHOLDER = re.compile(r"<[^>/]*>|(?<![A-Za-z])(?:[xX]{3,}|N{3,})(?![A-Za-z])")


def is_test(path: str) -> bool:
    return _TEST_PATH.search(path) is not None


def is_code(path: str) -> bool:
    """Whether a file may be in a programming language, and so define functions and classes."""
    return _NOT_CODE.search(path) is None


def is_document(path: str) -> bool:
    """Whether a file is documentation. Code in a package that is named `docs` is not."""
    if _DOCUMENTS_FOLDER.search(path) and not is_code(path):
        return True
    return _DOCUMENT.search(path) is not None or is_changelog(path) or is_contents(path)


def is_contents(path: str) -> bool:
    """Whether a file lists the pages of a documentation site."""
    return _CONTENTS.search(path) is not None


def is_changelog(path: str) -> bool:
    """Whether a file is a changelog, or a fragment from which a tool builds one."""
    return _CHANGELOG.search(path) is not None


def is_source(path: str) -> bool:
    """Neither a test nor a document."""
    return not is_test(path) and not is_document(path)


def is_litter(path: str) -> bool:
    """Whether a file is a report or a cache that a tool leaves behind, such as `coverage.xml`."""
    return _LITTER.search(path) is not None


def is_lock_file(path: str) -> bool:
    return _LOCK_FILE.search(path) is not None


def is_generated(path: str) -> bool:
    """Whether a file's name shows that a program wrote it: litter, a lock file, or its output."""
    return is_litter(path) or is_lock_file(path) or _GENERATED_SOURCE.search(path) is not None


def installed_among(paths: Collection[str], original: Collection[str]) -> set[str]:
    """The paths in a new installation, such as `node_modules`, or copy of the `original` files."""
    folders = {match[0] for match in map(_INSTALLATION.match, paths) if match}
    folders |= _copies(set(paths), original)
    if not folders:
        return set()
    folders -= {folder for path in original for folder in parents(path)}
    return {path for path in paths if not folders.isdisjoint(parents(path))}


def _copies(paths: set[str], original: Collection[str]) -> set[str]:
    """The folders that hold every original file, as a worktree does, unless the files moved."""
    if len(original) < _FEWEST_COPIED or len(paths) < len(original):
        return set()
    if 2 * len(paths.intersection(original)) > len(original):
        return set()
    ending = f"/{min(original)}"
    folders = {path.removesuffix(ending) for path in paths if path.endswith(ending)}
    return {top for top in folders if all(f"{top}/{path}" in paths for path in original)}


def is_plan_file(path: str) -> bool:
    """Whether a file lies in the folder where an agent program keeps its plans."""
    return _PLAN_FOLDER.search(path) is not None


def size_of(paths: Iterable[str]) -> int:
    """The size of a change to these files, in which tests and documents do not count."""
    return len(set(filter(is_source, paths)))


def size_class(size: int) -> str:
    if size <= 2:
        return "small"
    return "medium" if size <= 5 else "large"


def parents(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def fits(path: str, globs: Iterable[str]) -> bool:
    return any(
        fnmatchcase(path, glob) or fnmatchcase(path, glob.replace("**/", "")) for glob in globs
    )


def names_file(target: str, path: str) -> bool:
    """Whether a name in a plan stands for a file.

    A plan may give its folder, a glob, the end of its path, or its path on the author's machine.
    """
    target = target.rstrip("/")
    if f"/{target}/" in f"/{path}/":
        return True
    if target.startswith(("/", "~")) and target.endswith(f"/{path}"):
        return True
    pattern = _PLACEHOLDER.sub("*", target).replace("[", "[[]")
    return "*" in pattern and fnmatchcase(f"/{path}", f"*/{pattern}")
