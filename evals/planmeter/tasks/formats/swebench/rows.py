"""Reads a file of SWE-bench rows: JSON, JSON Lines or Parquet."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from planmeter.errors import InputError, missing_extra
from planmeter.files import opened_text
from planmeter.schema import parse

ENDINGS = (".json", ".jsonl", ".parquet")
MAX_BYTES = 1_000_000_000
MAX_ROWS = 100_000
_ROWS_AT_ONCE = 20


def _decoded(value: object) -> object:
    """The published files hold lists and mappings as JSON within a string."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        raise ValueError("give a list, or a list written as JSON") from None


Filled = Annotated[str, Field(pattern=r"\S")]
Tests = Annotated[list[str], BeforeValidator(_decoded)]


class _NamedRow(BaseModel):
    instance_id: str = Field(pattern=r"^[A-Za-z0-9_][\w.+-]*$", max_length=150)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, content: object) -> object:
        """A table that holds both forms has empty cells."""
        if not isinstance(content, dict):
            raise ValueError("a row is an object, with `instance_id` and the other fields")
        return {name: value for name, value in content.items() if value not in (None, "")}


class InstanceRow(_NamedRow):
    """One row. The older form has no `eval_script`, which its `repo` and `version` then tell."""

    problem_statement: Filled
    patch: Filled
    test_patch: str = ""
    fail_to_pass: Tests = Field(alias="FAIL_TO_PASS")
    pass_to_pass: Tests = Field(alias="PASS_TO_PASS")
    repo: str = ""
    version: str | float = ""  # a number may have lost a zero, as 3.10 does in pandas
    base_commit: str = Field("", pattern=r"^[0-9a-fA-F]{7,64}$")
    image: str = ""
    eval_script: str = ""
    log_parser: str = ""
    eval_type: Literal["pass_and_fail", "fail_only"] | None = None
    image_assets: Annotated[dict[str, Any] | None, BeforeValidator(_decoded)] = None

    @model_validator(mode="after")
    def _is_of_one_form(self) -> Self:
        if self.eval_script and not (self.image and self.log_parser):
            raise ValueError("a row with `eval_script` needs `image` and `log_parser` too")
        if not self.eval_script and not (self.repo and self.version and self.base_commit):
            raise ValueError("a row needs `eval_script`, or `repo`, `version` and `base_commit`")
        return self


def read_rows(path: Path) -> dict[str, InstanceRow | str]:
    """Give each row by its id, or in its place what is wrong with it.

    A row that stands twice, unchanged, counts once.
    """
    rows: dict[str, InstanceRow | str] = {}
    records = _parquet(path) if path.suffix.lower() == ".parquet" else _json(path)
    for number, record in enumerate(records, 1):
        if number > MAX_ROWS:
            raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows.")
        place = f"{path}, row {number}"
        name = parse(_NamedRow, record, place).instance_id
        row: InstanceRow | str
        try:
            row = parse(InstanceRow, record, place)
        except InputError as error:
            row = str(error)
        if rows.setdefault(name, row) != row:
            raise InputError(f"{place}: an earlier row is named {name} too.")
    if not rows:
        raise InputError(f"{path} holds no rows.")
    return rows


def _json(path: Path) -> Iterator[object]:
    """Whatever the ending, since `datasets` writes JSON Lines to a file named .json."""
    with opened_text(path, MAX_BYTES) as file:
        for number, line in enumerate(file, 1):
            text = line.removeprefix("\ufeff")  # each of several joined files has its own
            if text.strip() and not (text.startswith("{") and text.rstrip().endswith("}")):
                text += file.read()  # it is not a row a line
            yield from _rows_of(text, path, number)


def _rows_of(text: str, path: Path, first_line: int) -> Iterator[object]:
    # pandas leaves NaN in an empty cell.
    decoder = json.JSONDecoder(parse_float=_as_spelt, parse_constant=lambda _: None)
    at = 0
    while True:
        while text[at : at + 1].isspace():
            at += 1
        if at == len(text):
            return
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            place = f"{path}, line {first_line + error.lineno - 1}, column {error.colno}"
            raise InputError(f"{place}: broken JSON: {error.msg.removesuffix(' at')}.") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: broken JSON: {error}.") from error
        yield from _rows_in(value)


def _as_spelt(number: str) -> str | float:
    """A version of 3.10 is not 3.1."""
    return float(number) if str(float(number)) == number else number


def _rows_in(value: object) -> list[object]:
    """A value is a row, a list of rows, or rows by their ids."""
    if isinstance(value, list):
        return value
    if isinstance(value, dict) and value and all(isinstance(row, dict) for row in value.values()):
        return list(value.values())
    return [value]


def _parquet(path: Path) -> Iterator[object]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise missing_extra(f"task={path}", "swebench") from None
    wanted = [field.alias or name for name, field in InstanceRow.model_fields.items()]
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            columns = [name for name in wanted if name in file.schema_arrow.names]
            size = 0  # a small file may unpack to any size
            for batch in file.iter_batches(batch_size=_ROWS_AT_ONCE, columns=columns):
                for row in batch.to_pylist():
                    size += sum(len(str(cell)) for cell in row.values())
                    if size > MAX_BYTES:
                        limit = f"{MAX_BYTES // 1_000_000} MB"
                        raise InputError(f"{path} unpacks to more than the limit of {limit}.")
                    yield row
    except (OSError, ValueError, OverflowError, MemoryError, pyarrow.ArrowException) as error:
        cause = str(error) or "it does not fit in memory"
        raise InputError(f"Cannot read {path} as Parquet: {cause}") from error
