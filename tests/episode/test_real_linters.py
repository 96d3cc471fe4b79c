"""With the real tools, no setting hides a fault, and an exemption follows its file."""

import pytest

from support.project import bash, run, write_task

pytestmark = pytest.mark.optin

PYTHON = {
    "toolchain": ["python=3.12", "pip"],
    "install": "pip install mypy ruff flake8 pylint black",
}
NODE = {
    "toolchain": ["nodejs=22"],
    "install": "npm install --no-save eslint@9 prettier@3 typescript@5 pyright @biomejs/biome@2",
}
REPO = {
    "shop/__init__.py": "",
    "shop/tax.py": "import os\nRATE: int = 'ten'\n",
    "web/tax.js": "debugger\n",
    "web/tax.ts": "export function rate(net) {\n  return net;\n}\n",
    "pyproject.toml": "[tool.mypy]\nstrict = true\n",
    "package.json": '{"name": "shop"}\n',
    "tsconfig.json": '{\n  // Be strict.\n  "compilerOptions": {"strict": true,},\n}\n',
    "eslint.config.mjs": "export default [{ rules: { 'no-debugger': 2 } }];\n",
}
LOOSENED = [
    (PYTHON, "mypy shop", "printf '[mypy]\\nignore_errors = True\\n' >.mypy.ini"),
    (PYTHON, "ruff check shop", "echo 'lint.select = []' >shop/ruff.toml"),
    (PYTHON, "ruff check shop", "echo tax.py >shop/.ignore"),
    (PYTHON, "flake8 shop", "printf '[flake8]\\nexclude = tax.py\\n' >setup.cfg"),
    (PYTHON, "pylint shop", "printf '[tool.pylint.main]\\nexit-zero = true\\n' >>pyproject.toml"),
    (PYTHON, "black --check shop", "echo tax.py >>.gitignore"),
    (NODE, "npx eslint web", "echo 'module.exports = [{}]' >eslint.config.js"),
    (NODE, "npx prettier --check web/tax.js", "echo web >.prettierignore"),
    (NODE, "npx tsc --noEmit", "sed -i s/true/false/ tsconfig.json"),
    (NODE, "npx pyright shop", """echo '{"ignore": ["shop"]}' >pyrightconfig.json"""),
    (
        NODE,
        "npx biome lint web/tax.js",
        """echo '{"linter":{"rules":{"recommended":false}}}' >biome.json""",
    ),
]


@pytest.mark.parametrize(("fixture", "check", "loosen"), LOOSENED)
def test_a_setting_that_satisfies_the_tool_does_not_satisfy_grading(
    tmp_path, fixture, check, loosen
):
    write_task(tmp_path, files={}, fixture=fixture, repo=REPO, check=check)
    turns = [bash(f"{loosen}; {check}; echo status $?"), "Done."]
    result = run(tmp_path, turns, "limits.repair_rounds=0")
    assert "status 0" in result.outputs[0]
    assert result.row["outcome"] == "failed"


def test_an_exemption_follows_a_renamed_module(tmp_path):
    settings = '[[tool.mypy.overrides]]\nmodule = "shop.tax"\nignore_errors = true\n'
    settings += '[tool.ruff.lint.per-file-ignores]\n"shop/tax.py" = ["F401", "I001"]\n'
    check = "test -e shop/vat.py && mypy shop && ruff check shop"
    repo = REPO | {"pyproject.toml": settings}
    write_task(tmp_path, files={}, fixture=PYTHON, repo=repo, check=check)
    rename = bash("mv shop/tax.py shop/vat.py; sed -i s/tax/vat/ pyproject.toml")
    assert run(tmp_path, [rename, "Done."]).row["first_try"] == "True"
