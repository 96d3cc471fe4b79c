"""The linters, formatters and type checkers, and where each one looks for its settings."""

import re
from dataclasses import dataclass

_SCRIPT = r"[cm]?[jt]s"
_RC = rf"(\.(json[c5]?|ya?ml|toml|{_SCRIPT}))?"


@dataclass(frozen=True)
class Linter:
    """The fields but the last are regular expressions. Its files may lie in any folder."""

    command: str
    files: str = ""  # the names of the files that are its own
    section: str = ""  # how its settings begin in a shared file, with dots between the tables
    ignore_files: str = ""  # those in the manner of .gitignore
    scope: str = ""  # the settings whose globs choose the files to check
    strictness: str = ""  # if it also builds, the only settings that are not the build's

    def is_run_by(self, commands: str) -> bool:
        return bool(re.search(rf"(?<![\w.-])(?:{self.command})(?![\w/-]|\.(?!js\b))", commands))

    def has_section(self, key: tuple[str, ...]) -> bool:
        return bool(self.section and re.match(rf"(?:{self.section})(\.|$)", ".".join(key)))


LINTERS = (
    Linter("d?mypy", r"\.?mypy\.ini", r"tool\.mypy|mypy(-.*)?", r"\.gitignore", scope="files"),
    Linter(
        "(based)?pyright",
        r"pyrightconfig\.json",
        r"tool\.(based)?pyright",
        scope="include|exclude",
    ),
    Linter("ty check", r"ty\.toml", r"tool\.ty", r"\.(git)?ignore"),
    Linter("ruff", r"\.?ruff\.toml", r"tool\.ruff", r"\.(git)?ignore"),
    Linter("p?flake8", r"\.flake8", r"(tool\.)?flake8(:.*)?"),
    Linter("pycodestyle", section="pycodestyle|pep8"),
    Linter("pydocstyle", r"\.pydocstyle(rc)?(\.ini)?", r"(tool\.)?pydocstyle|pep257"),
    Linter("pylint", r"\.?pylintrc(\.toml)?", r"tool\.pylint|pylint.*"),
    Linter("black", section=r"tool\.black", ignore_files=r"\.gitignore"),
    Linter("isort", r"\.isort\.cfg|\.editorconfig", r"(tool[.:])?isort"),
    Linter("bandit", r"\.bandit", r"tool\.bandit"),
    Linter("lint-imports", r"\.importlinter", r"(tool\.)?importlinter(:.*)?"),
    Linter(
        "eslint|next lint",
        rf"eslint\.config\.{_SCRIPT}|\.eslintrc{_RC}|eslint-suppressions\.json",
        "eslintConfig|eslintIgnore",
        r"\.eslintignore",
    ),
    Linter("oxlint", rf"\.oxlintrc{_RC}", ignore_files=r"\.(eslint|git)ignore"),
    Linter(
        "prettier",
        rf"prettier\.config\.{_SCRIPT}|\.prettierrc{_RC}|\.editorconfig",
        "prettier",
        r"\.(prettier|git)ignore",
    ),
    Linter(
        "stylelint",
        rf"stylelint\.config\.{_SCRIPT}|\.stylelintrc{_RC}",
        "stylelint",
        r"\.stylelintignore",
    ),
    Linter("biome", r"\.?biome\.jsonc?|\.editorconfig", ignore_files=r"\.(git)?ignore"),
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
    Linter("(run-)?clang-tidy", r"\.clang-tidy"),
    Linter("shellcheck", r"\.?shellcheckrc"),
    Linter("rubocop", r"\.rubocop(_todo\.yml|\.yml)?"),
    Linter("pre-commit run", r"\.pre-commit-config\.yaml"),
)


def judging_linters(command: str) -> list[Linter]:
    """Those that a command runs, unless it has them rewrite the code."""
    if re.search(r"--(write|fix)\b", command):
        return []
    return [linter for linter in LINTERS if linter.is_run_by(command)]
