"""The resident shell, on every sandbox."""

import asyncio
import errno
import tracemalloc

import pytest

from planmeter.sandbox.protocol import MAX_OUTPUT, CommandResult, Service
from support.sandboxes import opened, repository

SERVICE = Service(
    "ticker", "echo $$ >/tmp/service.pid; exec sleep 9999", ready="test -s /tmp/service.pid"
)


@pytest.fixture(scope="module")
def box(sandbox, tmp_path_factory):
    environment = repository(
        tmp_path_factory.mktemp("shell"), {"app/a.txt": "one\n"}, services=(SERVICE,)
    )
    with opened(sandbox, environment) as box:
        box.sh("cd app; kept=yes; greet() { echo hello; }; sleep 9999 & job=$!")
        yield box


def assert_whole(box):
    state = box.sh("echo $PWD $kept $(greet); kill -0 $job $(</tmp/service.pid)")
    assert state == "/workspace/app yes hello\n"


@pytest.mark.parametrize(
    ("command", "output", "status"),
    [
        ("echo out; echo err >&2; echo dev >/dev/stderr; printf end", "out\nerr\ndev\nend", 0),
        ("sleep 999 &", "", 0),
        ("setsid sleep 999 & echo started", "started\n", 0),
        ("cat; read line; echo $?", "1\n", 0),
        ("echo bye; exit 7", "bye\n", 7),
        ("set -e; false; echo not reached", "", 1),
        ("set -euo pipefail; echo strict", "strict\n", 0),
        ("echo ${missing:?}", None, 127),
        ("exec >/dev/null 2>&1; echo lost", "", 0),
        ("exec 3>/tmp/a 4>/tmp/b 9>/tmp/c 0<&-", "", 0),
        ("if then fi", None, 2),
        ("echo 'unclosed", None, 2),
        ('echo "$(unclosed', None, 2),
        ("cat <<END\nno end", None, 0),
        ("echo $((1 / 0))", None, 1),
        ("break", "", 0),
        ("continue", "", 0),
        ("printf() { :; }; read() { :; }; IFS=x; echo shadowed", "shadowed\n", 0),
        ("unset -f printf read; unset IFS; kill $$", "", 143),
        ("echo a\0b", "bash: a command cannot hold a NUL byte\n", 2),
        (r"printf 'a\xf0b\0c'", "a\ufffdb\ufffdc", 0),
        ("echo 日本語 \\\n  é # note", "日本語 é\n", 0),
        ("", "", 0),
    ],
)
def test_the_shell_goes_on_with_its_state_after(box, command, output, status):
    result = box.run(command, 20)
    assert result.exit_code == status
    assert output is None or result.output == output
    assert_whole(box)


@pytest.mark.parametrize(
    "command", ["sleep 777", "while :; do :; done", "(trap '' TERM; sleep 777 | cat) & wait $!"]
)
def test_a_time_out_ends_the_command_but_not_services_or_earlier_jobs(box, command):
    assert_whole(box)
    assert box.run(f"echo so far; {command}; echo too late", 0.5) == CommandResult("so far\n", None)
    assert_whole(box)
    assert box.run(r"grep -qaP 'sleep\x00777' /proc/[0-9]*/cmdline", 20).exit_code != 0


def test_a_cancelled_command_is_ended(box):
    with pytest.raises(TimeoutError):
        box.wait(asyncio.wait_for(box.workspace.run("sleep 60; echo late", 100), 0.3))
    assert_whole(box)


def test_programs_read_utf_8_unless_a_command_names_another_locale(box):
    assert box.sh("printf é | wc -m; printf é | LANG=C wc -m").split() == ["1", "2"]


def test_long_output_keeps_both_ends(box):
    output = box.sh("echo first; yes 日本語 | head -c 50000000; echo last")
    assert len(output) <= MAX_OUTPUT
    assert (
        output.startswith("first\n日本語\n")
        and output.endswith("last\n")
        and "50,000,011 bytes" in output
    )
    assert box.sh(f"yes | head -c {MAX_OUTPUT}") == "y\n" * (MAX_OUTPUT // 2)


def test_a_command_may_be_longer_than_any_argument(box):
    assert box.sh(f"wc -c <<END\n{'x' * 300_000}\nEND") == "300001\n"


def test_run_apart_shares_no_state(box):
    assert box.run_apart("echo $PWD $kept; cd /tmp; kept=no; exit 3", 20) == CommandResult(
        "/workspace\n", 3
    )
    assert box.run_apart("sleep 60", 0.2).exit_code is None
    assert box.run_apart("echo $PWD $kept", 20) == CommandResult("/workspace\n", 0)
    assert_whole(box)


@pytest.mark.parametrize(
    "content",
    [b"", b"it's \\0 %s \\c $x\n\n", bytes(range(256)) + b"\x007", bytes(range(256)) * 999],
)
def test_written_bytes_come_back(box, content):
    box.write("/tmp/new folder/it's", content)
    assert box.read("/tmp/new folder/it's", 1 << 20) == content
    assert box.read("/tmp/new folder/it's", 5) == content[:5]


def test_files_fail_with_their_errno(box):
    box.sh("mkfifo /tmp/fifo; ln -s loop /tmp/loop")
    for path, number in [
        ("absent", errno.ENOENT),
        ("app", errno.EISDIR),
        ("/tmp/fifo", errno.EINVAL),
        ("/tmp/loop", errno.ELOOP),
    ]:
        with pytest.raises(OSError) as raised:
            box.read(path, 10)
        assert raised.value.errno == number
    for path, number in [
        ("/usr/x", errno.EROFS),
        ("app/a.txt/x", errno.ENOTDIR),
        ("/tmp/fifo", errno.EINVAL),
        ("a\0", errno.EINVAL),
    ]:
        for content in (b"x", b"x" * 100_000):
            with pytest.raises(OSError) as raised:
                box.write(path, content)
            assert raised.value.errno == number
    assert box.read("app/a.txt", 10) == b"one\n"


def test_a_spawned_program_has_three_pipes_and_no_privileges(box):
    script = (
        "cat; echo $PWD $GIVEN >/dev/stderr; "
        "grep -E 'CapEff|NoNewPrivs' /proc/self/status; id -u; exit 4"
    )
    process = box.spawn(["sh", "-c", script], {"GIVEN": "a b"})
    out, err = box.wait(process.communicate(b"in\n"))
    assert out.split() == [b"in", b"CapEff:", b"0" * 16, b"NoNewPrivs:", b"1", b"1000"]
    assert (err, process.returncode) == (b"/workspace a b\n", 4)


def test_the_shell_comes_back_when_every_process_is_killed(sandbox, tmp_path):
    with opened(sandbox, repository(tmp_path, {"a": ""})) as box:
        assert box.run("kill -KILL -1 $$", 20).exit_code not in (0, None)
        assert box.sh("kill -KILL 1; kill -INT 1; echo alive") == "alive\n"
        assert box.read("a", 1) == b""


def test_a_gigabyte_of_output_is_never_held(box):
    tracemalloc.start()
    try:
        output = box.run("head -c 1000000000 /dev/zero | tr '\\0' x", 300).output
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "1,000,000,000 bytes" in output and peak < 20_000_000
