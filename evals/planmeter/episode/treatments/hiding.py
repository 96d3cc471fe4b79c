"""Puts given files into the repository's last commit, and takes them out for a verifier."""

import shlex
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from planmeter.agents.instructions import instructs_agents
from planmeter.episode.grading.verifier.run import state_left
from planmeter.episode.trial import GIT_IDENTITY
from planmeter.paths import parents
from planmeter.sandbox.build.snapshot import EPOCH
from planmeter.sandbox.protocol import File, Options, Overlay, SandboxLimitError, Workspace
from planmeter.sandbox.shell.variables import own_script
from planmeter.tasks.fixture import Fixture

GIT_SECONDS = 120
_DATE = f"export GIT_{{AUTHOR,COMMITTER}}_DATE='{EPOCH} +0000'"
_NOTES = "/plans/.git-notes"
_COMMIT = """
mkdir -p {notes} && git rev-parse HEAD >{notes}/original &&
{{ [ -f "$(git rev-parse --git-path index)" ] || git read-tree HEAD; }} &&
git update-index --add --remove --replace -- {paths} &&
git -c core.hooksPath=/dev/null commit -q --amend --no-edit --allow-empty &&
git rev-parse HEAD >{notes}/amended
"""
# Makes each commit of the agent's anew on the original one, without the given files.
_TAKE_OUT = """
rm -f {notes}/head; index=$(git rev-parse --git-path index)
original=$(cat {notes}/original); amended=$(cat {notes}/amended); new=$original
without() {{ git --literal-pathspecs reset -q "$original" -- {paths}; }}
if git merge-base --is-ancestor "$amended" HEAD && cp "$index" {notes}/index; then
  git rev-parse HEAD >{notes}/head
  for commit in $(git rev-list --reverse --first-parent "$amended"..HEAD); do
    git read-tree "$commit"; without
    new=$(git log -1 --format=%B "$commit" | git commit-tree "$(git write-tree)" -p "$new")
  done
  cp {notes}/index "$index"; without; git update-ref HEAD "$new"
fi
"""
_PUT_BACK = """
[ -f {notes}/head ] && git update-ref HEAD "$(cat {notes}/head)" &&
cp {notes}/index "$(git rev-parse --git-path index)"
"""


async def commit_given(workspace: Workspace, paths: Collection[str]) -> None:
    """Once they are committed, `git status`, `git stash` and `git clean` pass over them."""
    await _git(workspace, _COMMIT, paths)


async def state_without(
    given: Collection[str], workspace: Workspace, fixture: Fixture, work: Overlay
) -> Options:
    """How to open a sandbox that holds all that was left in this one, but for the given files."""
    if not given:
        return await state_left(workspace, work)
    await _git(workspace, _TAKE_OUT, given)
    state = await state_left(workspace, work)
    await _git(workspace, _PUT_BACK, given)
    own = set(fixture.files)
    originals = {path: File.read(fixture.repo / path) for path in given if path in own}
    made = [path for path in work if work[path]]
    needed = {folder for path in (*own, *made) for folder in parents(path)}
    folders = {folder for path in given for folder in parents(path) if instructs_agents(folder)}
    added = {*given, *folders} - needed
    removed = [*state.leftovers.removed, *(f"{fixture.workdir}/{path}" for path in sorted(added))]
    leftovers = replace(state.leftovers, removed=removed)
    return replace(state, overlay={**state.overlay, **originals}, leftovers=leftovers)


async def _git(workspace: Workspace, script: str, paths: Collection[str]) -> None:
    command = script.format(notes=_NOTES, paths=shlex.join(sorted(paths)))
    with suppress(SandboxLimitError):  # the sandbox has ended, and the work is graded all the same
        await workspace.run_apart(own_script(f"{GIT_IDENTITY}; {_DATE}; {command}"), GIT_SECONDS)
