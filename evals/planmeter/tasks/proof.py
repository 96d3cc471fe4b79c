"""A task's proof: what its reference solutions pass, which is what an episode must pass."""

import json
from pathlib import Path

from planmeter.errors import InputError
from planmeter.events import Record
from planmeter.files import read_text
from planmeter.runs.folder import write_atomically
from planmeter.schema import parse

PROOF_FILE = "proof.json"
MAX_PROOF_BYTES = 200_000_000


class Expectation(Record):
    """What one check must show. With no tests, its exit status and how it ends decide."""

    to_fix: list[str] = []  # tests that must pass, and did not in the untouched repository
    to_keep: list[str] = []  # tests that must pass, and already did
    blocked: list[str] = []  # tests that passed untouched, but did not run beside the hidden ones
    others: list[str] = []  # tests that the reference skips or fails, or that are left out
    needs_new_test: bool = False  # the task is to write tests, whose names are the agent's choice
    closing_words: str = ""  # what a check with no tests prints as it ends
    may_exit: bool = False  # the repository's code ends its script with the reference too

    @property
    def required(self) -> list[str]:
        return self.to_fix + self.to_keep

    @property
    def has_tests(self) -> bool:
        return bool(self.required or self.others or self.needs_new_test)


Reference = dict[str, Expectation]  # by the name of the check


class RewardRule(Record):
    """How a verifier rewarded the oracle."""

    file: str = ""  # the name of the reward file that it wrote
    keys: list[str] = []  # the rewards in it that were full


class Proof(Record):
    format: int = 2
    task_version: str
    references: list[Reference]  # one for each solution; an episode must match any one
    reward: RewardRule = RewardRule()  # these two are for a task with a verifier
    watch_tests: bool = True  # whether each test's result can be collected without harm


def read_proof(path: Path) -> Proof:
    try:
        content = json.loads(read_text(path, MAX_PROOF_BYTES))
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}. Delete it.") from error
    proof = parse(Proof, content, path)
    if proof.format == 1:  # made before exits were watched, so the reference may have had one
        for reference in proof.references:
            for expected in reference.values():
                expected.may_exit = True
    return proof


def write_proof(path: Path, proof: Proof) -> None:
    content = {"format": proof.format} | proof.model_dump(exclude_defaults=True)
    try:
        write_atomically(path, json.dumps(content, indent=1) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
