"""What a command does to files, whether a plan gives it or an agent runs it."""

import posixpath
import re
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import Literal

from planmeter.events import WORKSPACE
from planmeter.plans.extract.files.mentions import expanded
from planmeter.plans.extract.programs import classify, launched
from planmeter.syntax.bash import SimpleCommand

Purpose = Literal[
    "formatter",
    "generator",
    "builder",  # a compiler or bundler
    "installer",
    "check",  # it may leave reports behind
    "reader",
    "editor",  # it may write what the agent composed
    "program",  # any other, such as the project's own
]

_RUNNER = r"(?:npm|pnpm|yarn|bun|make|just|task|rake|composer|poe|hatch|deno|mvnw?|gradlew?|tox)"
_SCRIPT = (
    rf"(?:{_RUNNER}(?!(?: run)? test)(?: \S+){{0,3}} "
    r"|(?:(?:python[\d.]*|node|tsx|ts-node|go run) )?)\S*?"
)
_FORMATTER = re.compile(
    r"(?:black|isort|autopep8|yapf|autoflake|docformatter|prettier|gofmt|gofumpt|goimports|rustfmt"
    r"|clang-format|google-java-format|ktfmt|shfmt|swiftformat|dprint|pint|php-cs-fixer|pre-commit"
    r"|lint-staged|(?:ruff|biome|dart|dotnet|mix|go|cargo|terraform|zig|taplo) (?:format|fmt)"
    r"|rubocop.* -[aA]|ktlint.* -F|biome.* --write|\S+ (?:\S+ ){0,20}--fix"
    rf"|{_SCRIPT}(?<![a-z])(?:format|fmt|prettier|lint[:_-]fix|spotless:?[aA]pply)(?:[:.]\w+)?"
    rf"|{_RUNNER}(?: run)? fix)(?!\S)"
)
_GENERATOR = re.compile(
    r"(?:protoc|grpc_tools\.protoc|mockgen|mockery|stringer|wire|swag|bindgen|cbindgen|stubgen"
    r"|openapi-\S+|sphinx-\w+|(?:alembic|flask db) (?:\S+ ){0,2}(?:revision|migrate|init)"
    r"|(?:\S+ )?(?:\S*manage\.py|django-admin) (?:makemigrations|makemessages|startapp)"
    r"|prisma migrate dev|(?:rails|ng|nest) g|(?:cargo|dotnet) new|php artisan make:\S+"
    r"|(?:knex|sequelize\S*|typeorm|migrate-mongo) (?:\S+:)?(?:make|create|generate)"
    r"|go (?:mod|work) vendor|cargo vendor|cargo insta (?:accept|test)"
    r"|(?:go|buf|sqlc|prisma|rails|ng|nest|drizzle-kit|gqlgen) generate"
    rf"|{_SCRIPT}(?<![a-z])(?:codegen|(?:re)?gen(?:erate)?|protos?)(?![a-z])\S*)(?!\S)"
)
_BUILDER = re.compile(
    r"(?:tsc(?!.* --noEmit)|rollup|webpack|esbuild|tsup|swc|babel|parcel|ncc|sass|lessc|postcss"
    r"|tailwindcss|gulp|grunt|hugo|cmake|ninja|javac|gcc|g\+\+|clang|cythonize|msgfmt|typedoc"
    r"|(?:go|cargo|dotnet|vite|next|ng|nuxt|astro|mkdocs|jekyll|wasm-pack|uv|poetry) build"
    r"|(?:\S+ )?\S*manage\.py (?:collectstatic|compilemessages)|pybabel \w+"
    r"|python[\d.]* setup\.py (?:build\w*|[sb]dist\w*)"
    r"|make(?: -\S+| \d+| \w+=\S*)*(?: all)?$"
    rf"|{_SCRIPT}(?<![a-z])(?:build|compile|bundle|dist|assemble|package)(?:[:._-]\w+)*)(?!\S)"
)
_RECORDS_RESULTS = re.compile(
    r" (?:-u|--?update\S*|--snapshot-update|--(?:force-)?regen\S*|--bless)(?!\S)|\bUPDATE_\w+="
)
_ONLY_LOOKS = re.compile(r" (?:--check|--diff|--dry-run|--list-different)(?!\S)|:check\b")
_CHANGES_PACKAGES = (
    r"(?: \S+){0,3} (?:install|i|add|get|require|uninstall|remove|rm|update|up|upgrade|tidy|pkg"
    r"|version|init)(?!\S)"
)
# Each package manager, with the files in which it records dependencies.
_MANIFESTS = {
    re.compile(f"(?:{programs}){_CHANGES_PACKAGES}"): files
    for programs, files in {
        "npm|pnpm|yarn|bun": ("package.json",),
        "uv|poetry|pdm|rye|pixi": ("pyproject.toml",),
        "pip3?|uv pip": ("requirements.txt",),
        "pipenv": ("Pipfile",),
        "cargo": ("Cargo.toml",),
        "go": ("go.mod",),
        "bundle": ("Gemfile",),
        "composer": ("composer.json",),
        "dotnet": ("*.csproj",),
        "dart|flutter": ("pubspec.yaml",),
    }.items()
}
_LOCKS = re.compile(r"pip-compile|pip3? freeze|uv (?:pip compile|export|lock|sync)|npm ci")
_READER = re.compile(
    r"(?:cd|pushd|popd|export|source|set|ls|cat|head|tail|nl|wc|sort|grep|rg|echo|printf|true|pwd"
    r"|sleep|mkdir|which|test|diff|\[\[?|sed -n|git (?:status|diff|log|show|add|commit))(?!\S)"
)
_WRITES_OPERANDS = ("mv", "rm", "touch", "tee", "rmdir", "unlink", "truncate", "chmod")
_EDITOR = re.compile(
    r"(?:sed|ed|ex|vim?|patch|apply_patch|cp|ln|rsync|dd|tar|unzip|eval|sd|sg|ast-grep|comby"
    r"|jscodeshift|sponge|(?:ba|z)?sh|(?:perl|g?awk|yq)(?: \S+)*? -\w*i\S*"
    r"|git(?! (?:stash (?:list|show)|ls-files|rev-parse|branch|grep|blame|check-ignore))"
    r"|find .*-(?:delete|exec\w*)(?! (?:ls|wc|cat|grep|head) )"
    r"|xargs(?!(?: -\S+)* (?:ls|wc|cat|grep|head)\b))(?!\S)"
)
_INTERPRETER = re.compile(r"python[\d.]*|node|tsx|ts-node|deno|bun|ruby|php|perl|java")
_CODE_THAT_WRITES = re.compile(
    r"(?<!std(?:out|err)\.)write|dump\(|inplace|shutil|subprocess|system|exec"
    r"|rename|copy|unlink|remove|append[fF]ile|to_csv|to_json"
    r"""|['"][wa]b?['"]""",
    re.IGNORECASE,
)
_IN_PLACE = re.compile(r"-[a-zA-Z0]{0,4}i.*|--in-place.*")
_SUBSTITUTION = re.compile(r"s([/|#,@])(.+?)\1(.+?)\1[gI]*")


def in_repository(path: str) -> str:
    """A path as seen from the repository's root. One that lies outside stays as it is."""
    return "." if path == WORKSPACE else path.removeprefix(WORKSPACE + "/").removeprefix("./")


@lru_cache(maxsize=4096)
def purpose(command: SimpleCommand) -> Purpose:
    """What a command is for, as far as that tells which files it may change."""
    line = _line(command)
    if not line or _READER.match(line):
        if set(command.outputs) - {"/dev/null"}:
            return "editor"
        return "reader"
    if _FORMATTER.match(line):
        return "check" if _ONLY_LOOKS.search(line) else "formatter"
    if _GENERATOR.match(line):
        return "generator"
    if manifests(command) or _LOCKS.match(line):
        return "installer"
    kind, _ = classify(command.text)
    if kind == "test":
        return "generator" if _RECORDS_RESULTS.search(command.text) else "check"
    if _BUILDER.match(line):
        return "builder"
    if kind == "static" or line.startswith(("coverage ", "nyc ", "c8 ")):
        return "check"
    return "editor" if _edits(launched(command)) else "program"


def is_interpreter(program: str) -> bool:
    return _INTERPRETER.fullmatch(program) is not None


def _edits(words: list[str]) -> bool:
    """Whether a command is a tool for editing, or code typed on the spot that may write."""
    program, *arguments = words
    if program in _WRITES_OPERANDS or _EDITOR.match(" ".join(words)[:400]):
        return True
    if not is_interpreter(program):
        return False
    if {"-c", "-e", "-p", "-pe", "-ne", "--eval"}.intersection(arguments[:2]):
        return any(map(_CODE_THAT_WRITES.search, arguments))
    return all(word.startswith("-") for word in arguments) or arguments[0] == "-"


def only_deletes(command: SimpleCommand) -> bool:
    program, options, _ = _parts(command)
    return program in ("rm", "rmdir", "unlink") or (program == "find" and "-delete" in options)


def manifests(command: SimpleCommand) -> tuple[str, ...]:
    """The names of the files in which a package manager's command is recorded."""
    line = _line(command)
    if re.search(r" (?:-g|--global|-r|-e)(?!\S)", line):
        return ()
    return tuple(
        name for manager, names in _MANIFESTS.items() if manager.match(line) for name in names
    )


def written_paths(command: SimpleCommand) -> list[str]:
    """The files, folders and globs that a command says it changes."""
    program, options, operands = _parts(command)
    if program in ("sed", "perl") and any(map(_IN_PLACE.fullmatch, options)):
        operands = operands[max(1, options.count("-e")) :]
    elif program in ("cp", "ln"):
        operands = operands[-1:]
    elif program == "find":
        operands = _found_and_changed(command.words)
    elif program not in _WRITES_OPERANDS and purpose(command) != "formatter":
        operands = []
    return [in_repository(path) for path in (*map(command.path, operands), *command.outputs)]


def _found_and_changed(words: tuple[str, ...]) -> list[str]:
    """The globs on which `find` acts, where it deletes files or edits them in place."""
    edits = {"sed", "perl"}.intersection(words) and any(map(_IN_PLACE.fullmatch, words))
    if not (edits or "-delete" in words or "rm" in words):
        return []
    roots = takewhile(lambda word: word[0] not in "-(!", words[1:])
    names = [name for option, name in pairwise(words) if option == "-name"] or ["*"]
    return [posixpath.join(root, name) for root in roots for name in names]


def made_folders(command: SimpleCommand) -> list[str]:
    program, _, operands = _parts(command)
    return [in_repository(command.path(word)) for word in operands if program == "mkdir"]


def moves(command: SimpleCommand) -> list[tuple[str, str]]:
    """Each path that `mv` or `git mv` moves, with where it goes."""
    program, _, operands = _parts(command)
    if program != "mv":
        return []
    paths = [in_repository(command.path(word)) for word in operands]
    return [(source, paths[-1]) for source in paths[:-1]]


def copied_paths(command: SimpleCommand) -> list[str]:
    """The files and folders whose lines a command passes on unchanged, as `cp` and `cat` do."""
    program, _, operands = _parts(command)
    if program == "cp":
        operands = operands[:-1]
    elif program not in ("cat", "head", "tail"):
        operands = []
    return [in_repository(command.path(word)) for word in operands if not word.isdigit()]


def substitutions(command: SimpleCommand) -> list[tuple[str, str]]:
    """What `sed` or `perl` replaces, and with what, also where `find` or `xargs` starts it."""
    if not {"sed", "perl"}.intersection(command.words):
        return []
    scripts = (script.strip() for word in command.words for script in word[:400].split(";"))
    found = filter(None, map(_SUBSTITUTION.fullmatch, scripts))
    return [(re.sub(r"\\[b<>]", "", one[2]), one[3]) for one in found]


def _line(command: SimpleCommand) -> str:
    return " ".join(launched(command))[:400]


def _parts(command: SimpleCommand) -> tuple[str, list[str], list[str]]:
    """A command's program, options and operands. `git mv` and `git rm` are `mv` and `rm`."""
    words = launched(command)
    if words[:2] in (["git", "mv"], ["git", "rm"]):
        words = words[1:]
    options = [word for word in words[1:] if word.startswith("-")]
    operands = [one for word in words[1:] if not word.startswith("-") for one in expanded(word)]
    return posixpath.basename(words[0]), options, operands


def gist(command: SimpleCommand) -> tuple[str, ...]:
    """A command's purpose and words. A generator or a build goes by its program and subcommand."""
    operands = [word for word in launched(command) if not word.startswith("-")]
    operands = [word for word in operands if word not in ("run", ".", "./", "./...")]
    operands = [in_repository(word).replace("python3", "python") for word in operands]
    kind = purpose(command)
    if kind in ("generator", "builder"):
        return kind, *operands[:2]
    return kind, *operands
