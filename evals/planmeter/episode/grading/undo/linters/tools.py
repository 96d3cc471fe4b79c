"""The linters, formatters and type checkers, and where each one looks for its settings."""

import re
from dataclasses import dataclass

_SCRIPT = r"[cm]?[jt]s"
_RC = rf"(\.(json[c5]?|ya?ml|toml|{_SCRIPT}))?"
_PYTHON = r"\.(pyi?|ipynb)$"
_WEB = rf"\.({_SCRIPT}x?|vue|svelte|astro|json[c5]?|ya?ml|mdx?|s?css|less|html?|graphql|gql)$"


@dataclass(frozen=True)
class Linter:
    """The fields are regular expressions. Its files may lie in any folder."""

    command: str
    files: str = ""  # the names of the files that are its own
    section: str = ""  # how its settings begin in a shared file, with dots between the tables
    ignore_files: str = ""  # those in the manner of .gitignore
    judged: str = ""  # how the files that it checks end, if it obeys .gitignore
    scope: str = ""  # the settings whose globs choose the files to check
    strictness: str = ""  # if it also builds, the only settings that are not the build's

    def is_run_by(self, commands: str) -> bool:
        program = rf"(?<![\w.-])(?:{self.command})(?:-\d+)?(?![\w/-]|\.(?!js\b))"
        return bool(re.search(program, commands))

    def has_section(self, key: tuple[str, ...]) -> bool:
        return bool(self.section and re.match(rf"(?:{self.section})(\.|$)", ".".join(key)))


LINTERS = (
    Linter("d?mypy", r"\.?mypy\.ini", r"tool\.mypy|mypy(-.*)?", r"\.gitignore", _PYTHON, "files"),
    Linter(
        "(based)?pyright",
        r"pyrightconfig\.json",
        r"tool\.(based)?pyright",
        scope="include|exclude",
    ),
    Linter("ty check", r"ty\.toml", r"tool\.ty", r"\.(git)?ignore", _PYTHON),
    Linter("ruff", r"\.?ruff\.toml", r"tool\.ruff", r"\.(git)?ignore", _PYTHON),
    Linter("p?flake8", r"\.flake8", r"(tool\.)?flake8(:.*)?"),
    Linter("pycodestyle", section="pycodestyle|pep8"),
    Linter("pydocstyle", r"\.pydocstyle(rc)?(\.ini)?|\.pep257", r"(tool\.)?pydocstyle|pep257"),
    Linter("pylint", r"\.?pylintrc(\.toml)?", r"tool\.pylint|pylint.*"),
    Linter("black", section=r"tool\.black", ignore_files=r"\.gitignore", judged=_PYTHON),
    Linter("isort", r"\.isort\.cfg|\.editorconfig", r"(tool[.:])?isort"),
    Linter("bandit", r"\.bandit", r"tool\.bandit"),
    Linter(
        "lint-imports|import-linter lint",
        r"\.importlinter|importlinter\.toml",
        r"(tool\.)?importlinter(:.*)?",
    ),
    Linter(
        "eslint|next lint",
        rf"eslint\.config\.{_SCRIPT}|\.eslintrc{_RC}|eslint-suppressions\.json",
        "eslintConfig|eslintIgnore",
        r"\.eslintignore",
    ),
    Linter(
        "oxlint",
        rf"\.oxlintrc\.jsonc?|oxlint\.config\.{_SCRIPT}|oxlint-suppressions\.json",
        ignore_files=r"\.(eslint|git)ignore",
        judged=_WEB,
    ),
    Linter(
        "prettier",
        rf"prettier\.config\.{_SCRIPT}|\.prettierrc{_RC}|\.editorconfig",
        "prettier",
        r"\.(prettier|git)ignore",
        _WEB,
    ),
    Linter(
        "stylelint",
        rf"stylelint\.config\.{_SCRIPT}|\.(config/)?stylelintrc{_RC}|stylelint-suppressions\.json",
        "stylelint",
        r"\.stylelintignore",
    ),
    Linter(
        "biome", r"\.?biome\.jsonc?|\.editorconfig", ignore_files=r"\.(git)?ignore", judged=_WEB
    ),
    Linter(
        "(vue-)?tsc|tsgo|svelte-check",
        r"tsconfig\.json",
        scope="files|include|exclude",
        strictness=r"extends|references|files|include|exclude|compilerOptions\.(strict\w*"
        r"|no(?!Emit$)[A-Z]\w*|allowUn\w+|suppress\w+|checkJs|alwaysStrict"
        r"|exactOptionalPropertyTypes|useUnknownInCatchVariables)",
    ),
    Linter("golangci-lint", r"\.golangci\.(ya?ml|toml|json)"),
    Linter("staticcheck", r"staticcheck\.conf"),
    Linter("(cargo-)?clippy", r"\.?clippy\.toml", r"(workspace\.)?lints"),
    Linter("rustfmt|cargo( \\+\\S+)? fmt", r"\.?rustfmt\.toml"),
    Linter("clang-format", r"[._]clang-format|\.clang-format-ignore"),
    Linter(r"clang-tidy|run-clang-tidy(\.py)?", r"\.clang-tidy"),
    Linter("shellcheck", r"\.?shellcheckrc|\.editorconfig"),
    Linter("rubocop", r"\.rubocop(_todo\.yml|\.yml)?|\.config/rubocop/config\.yml"),
    Linter("pre[-_]commit run", r"\.pre-commit-config\.yaml"),
)


def judging_linters(command: str) -> list[Linter]:
    """Those that a command runs, unless it has them rewrite the code."""
    if re.search(r"--(write|fix)\b", command):
        return []
    return [linter for linter in LINTERS if linter.is_run_by(command)]
