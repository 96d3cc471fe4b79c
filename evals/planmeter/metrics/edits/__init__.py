"""Each file's edits: who made them, where the file moved, and which only changed its layout.

Each file is a multiset of its non-blank lines. These are neither written nor reworked:

- Work that is set aside and later restored exactly, as by `git stash` and `git stash pop`.
- A move. A deleted file and a new one are one file if they share over half of their lines, or
  half and their name.
- Lines that are cut here and stand elsewhere in the result, which count as written once.
- Lines that were copied from the repository, and then cut or changed.
- A change of spaces, line breaks, quotes or trailing commas. Python's indentation is layout only
  in a step that runs a formatter.
- Lock files, test reports, snapshots and generated code, known by their names or headers.
- A change that only a formatter, a generator, a build, a package manager, a test run or a script
  of the repository's can have made. Programs are known by their names.
"""
