"""Reads what a plan covers through its folders, globs, renames and commands."""

import re
from collections.abc import Iterator
from functools import partial
from posixpath import basename, dirname, join

from planmeter.paths import is_test
from planmeter.plans.dependencies import packages_in
from planmeter.plans.extract.checks import NOT_PROMISED
from planmeter.plans.extract.commands import BlockCommands
from planmeter.plans.extract.files.mention_groups import (
    MentionGroup,
    is_object,
    is_spared,
    is_subject,
    mention_groups,
)
from planmeter.plans.extract.files.mentions import FileIndex, mentions, repository_index
from planmeter.plans.extract.symbols import names
from planmeter.plans.markdown.block import REJECTED, WORK, Block
from planmeter.plans.markdown.inline import BLANK, NEAR, affirms
from planmeter.plans.plan import Plan, Reach, Target
from planmeter.plans.scope import commands
from planmeter.plans.scope.kinds import promised_kinds
from planmeter.plans.scope.orders import EVERY, is_aside, is_order
from planmeter.plans.scope.places import module_files, modules, places
from planmeter.plans.scope.renames import (
    MOVE_THERE,
    Rename,
    is_renaming,
    is_replacing,
    renames_in,
)
from planmeter.plans.vocabulary import says, words
from planmeter.syntax.bash import SimpleCommand, simple_commands

_ONLY_ADDS = re.compile(r"add|create|write|generate|scaffold|put|introduce|extract", re.IGNORECASE)
_ARROW = re.compile(rf"^\W*{BLANK} ?(?:→|-+>) ?{BLANK}+\W*$")  # two names, and nothing else
_FROM_TO = re.compile(r"\b(?:from|old|before)\b.*\|.*\b(?:to|new|after)\b", re.IGNORECASE)
_MODULE_SITE = re.compile(
    r"\b(?:in|into|to|inside|module|package)(?: the| a new| module| package)* $"
)
_PICKS_A_PACKAGE = re.compile(r" (?:-w|--workspace|--filter|--prefix|-p|--package|workspace)\b")


def reach(plan: Plan, listed: BlockCommands) -> Reach:
    """What a plan allows beyond the files that it names."""
    return _ReachReader(plan).read(listed)


class _ReachReader:
    def __init__(self, plan: Plan) -> None:
        self._repository = repository_index(plan.repository)
        self._listed = FileIndex(plan.files)
        self._changed: list[str] = []
        self._created: list[str] = []  # where it only says that files will be added
        self._renames: list[Rename] = []
        self._commands: set[tuple[str, ...]] = set()
        self._whole: list[Target] = []
        self._last_folder = ""  # which the word "there" would mean
        self._says_there = False  # few plans do, and the rest need not track that folder

    def read(self, listed: BlockCommands) -> Reach:
        blocks = [block for block, _ in listed]
        self._says_there = any(MOVE_THERE.search(block.prose) for block in blocks)
        spared: list[str] = []
        for block, given in listed:
            spared += self._spared_in(block)
            if block.role in WORK and block.kind != "code":
                self._read_places(block)
                self._read_modules(block)
                self._read_renames(block)
            if block.role not in NOT_PROMISED:
                for command in given:
                    self._read_commands(command.text)
        wanted = " ".join(block.text for block in blocks if block.role not in REJECTED)
        return Reach(
            changed=tuple(self._changed),
            created=tuple(self._created),
            spared=tuple(filter(self._repository.has, spared)),
            renames=tuple(self._renames),
            commands=tuple(sorted(self._commands)),
            kinds=tuple(sorted(promised_kinds(blocks, list(self._listed.paths)))),
            whole=tuple(self._whole),
            names=tuple(sorted(names(blocks))),
            packages=tuple(sorted(packages_in(wanted))),
        )

    def _spared_in(self, block: Block) -> Iterator[str]:
        if block.kind == "code" or not self._repository.paths:  # only a file that exists is spared
            return
        for part in block.sentences:
            said = block.prose[part]
            for one in mentions(block.text[part], self._repository):
                before, after = said[: one.start], said[one.end :]
                is_exception = before.endswith(("except ", "except for ", "but not "))
                if block.role == "excluded" or is_exception or is_spared(before, after):
                    yield one.path

    def _read_places(self, block: Block) -> None:
        """The folders and globs that a block says it changes."""
        for group in mention_groups(block, partial(places, repository=self._repository)):
            verbs = words("change").findall(group.before)
            is_topic = group.leads and (block.role == "files" or says("change", group.after))
            is_step = block.role == "steps" and block.kind == "item"
            acts = is_step and not group.leads and not is_aside(group.before, group.after)
            acts = acts or is_order(_as_one_sentence(group))
            if group.cited or group.spared or not (verbs or is_topic or acts or is_subject(group)):
                continue
            for line, mention in group.mentions:
                if "*" in mention.path:
                    self._changed.append(mention.path)
                elif not mention.is_file:
                    self._read_folder(mention.path.rstrip("/"), group, verbs)
                if "*" in mention.path or (not mention.is_file and _is_for_all(group)):
                    self._whole.append(Target(mention.path.rstrip("/"), line))

    def _read_modules(self, block: Block) -> None:
        """The modules that a block says it changes, such as `shop.tax`."""
        for group in mention_groups(block, modules):
            is_direct = group.leads or is_object(group) or is_subject(group)
            is_site = says("change", group.before) and _MODULE_SITE.search(group.before)
            if group.before.strip().lower() == "in":
                is_direct = not says("looks", group.after)
            if group.cited or group.spared or not (is_direct or is_site):
                continue
            for _, mention in group.mentions:
                self._changed += module_files(mention.path)
                if mention.path in self._repository.folders:
                    verbs = words("change").findall(group.before)
                    self._read_folder(mention.path, group, verbs)
                elif is_direct and mention.path.count("/") > 1:  # it may be a module's function
                    self._changed += module_files(dirname(mention.path))

    def _read_folder(self, folder: str, group: MentionGroup, verbs: list[str]) -> None:
        """A folder whose files the plan lists is only their place, unless it says "all"."""
        if _is_for_all(group):
            self._changed.append(folder)
        elif folder in self._listed.folders or is_renaming(group.before):
            return
        elif is_test(f"{folder}/"):  # a new test may go into an old file
            self._changed.append(folder)
        elif verbs and _ONLY_ADDS.fullmatch(verbs[-1]) and not group.before.endswith(" to "):
            self._created.append(folder)
        else:
            self._changed.append(folder)

    def _read_renames(self, block: Block) -> None:
        above = " ".join(one.prose[:NEAR] for one in block.ancestors() if one.parent)
        is_table_of_moves = block.kind == "row" and _FROM_TO.search(above)
        for part in block.sentences:
            said = block.prose[part]
            if _denies_renaming(said):
                continue
            is_arrow = _ARROW.search(said[: 10 * NEAR])
            if is_table_of_moves or is_arrow or is_renaming(f"{above}: {said}"):
                for old, new in renames_in(block.text[part]):
                    self._add_move(self._as_path(old), self._as_path(new))
            elif is_replacing(said):
                self._renames += renames_in(block.text[part])
            if self._says_there:
                self._read_move_there(block.text[part], said)

    def _read_move_there(self, text: str, said: str) -> None:
        """A move to the folder that was last spoken of: "Create `b/`, and move `a/` there"."""
        move = MOVE_THERE.search(said)
        for place in places(text, self._repository):
            if move and move.start() < place.start < move.end():
                if self._last_folder:
                    self._add_move(place.path.removesuffix("*"), self._last_folder)
            elif not place.is_file:
                self._last_folder = place.path

    def _as_path(self, name: str) -> str:
        """The module `shop.legacy` is the folder `shop/legacy`."""
        is_module = "/" not in name and name.partition(".")[0] in self._repository.folders
        if is_module and not self._repository.has(name):
            return name.replace(".", "/")
        return commands.in_repository(name)

    def _add_move(self, old: str, new: str) -> None:
        self._renames.append((old, new))
        self._changed += [old, f"{old}.py"]
        self._created += [join(new, basename(old.rstrip("/"))), f"{new}.py"]
        if "*" in new or new in self._repository.paths:
            self._changed.append(new)
        is_one_file = "." in basename(old)
        if not (is_one_file and new.rstrip("/") in self._repository.folders):
            self._created.append(new)

    def _read_commands(self, line: str) -> None:
        for command in simple_commands(line):
            self._commands.add(commands.gist(command))
            self._renames += commands.substitutions(command)
            self._changed += self._manifests(command)
            moves = commands.moves(command)
            for old, new in moves:
                self._add_move(old, new)
            if not moves:
                self._changed += filter(self._is_path, commands.written_paths(command))

    def _is_path(self, word: str) -> bool:
        """In a code span such as `a > b`, which only looks like a command, `b` is none."""
        is_known = word in self._repository.folders or self._repository.has(word)
        return is_known or re.search(r"[./*]", word) is not None

    def _manifests(self, command: SimpleCommand) -> list[str]:
        """In a repository of several packages, an option may say whose manifest it is."""
        names = commands.manifests(command)
        paths = [commands.in_repository(command.path(name)) for name in names]
        if _PICKS_A_PACKAGE.search(command.text):
            paths += [f"*/{name}" for name in names]
        return paths


def _as_one_sentence(group: MentionGroup) -> str:
    """The words before a place, with "`a/`: call it" read as "call it in `a/`"."""
    if group.leads and group.after.startswith(": "):
        return f"{group.after[2:]} in "
    return group.before


def _is_for_all(group: MentionGroup) -> bool:
    """As in "every parser under `a/`" and "`a/`: rename it in each parser"."""
    return EVERY.search(group.after if group.leads else group.before) is not None


def _denies_renaming(said: str) -> bool:
    return says("negation", said) and not affirms("change", said)
