"""Environments that come from an image or a git commit, or have their own working directory."""

import asyncio
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from planmeter.episode.environment import environment_of, materialised
from planmeter.errors import InputError
from planmeter.sandbox.backends.bubblewrap.sandbox import Bubblewrap
from planmeter.sandbox.protocol import File, SandboxLimitError, Service
from planmeter.sandbox.sources import history
from planmeter.tasks.fixture import load_fixture
from support.images import tiny_image
from support.repositories import commit, git
from support.sandboxes import opened

FILES = {"src/a.py": "a = 1\n", "src/b.py": "", "src/c.py": "", ".gitignore": "*.so\nbuild/\n"}
SYSTEM = {
    "etc/tool.conf": "old\n",
    "opt/lib/one": "1\n",
    "opt/lib/deep/two": "2\n",
    "tmp/seed": "seed\n",
    "etc/passwd": "root:x:0:0::/root:/bin/sh\ndev:x:1234:1235::/home/dev:/bin/sh\n",
}
INSTALLED = {"node_modules/dep/index.js": "dep\n", "src/fast.so": "so\n", "build/out": "out\n"}
STATE = (
    "find /etc/tool.conf /opt/lib /opt/new /root /tmp /usr/src/app -name .git -prune -o "
    r"-type f -printf '%p %m %s\n' -o -printf '%p %y %l\n' 2>/dev/null | sort; git log --format=%H"
)


@pytest.fixture(scope="module")
def bubblewrap():
    return Bubblewrap()


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A repository that stands at the third of its four commits."""
    repo = tmp_path_factory.mktemp("origin")
    git(repo, "init", "-q", "--template=", "-b", "trunk")
    ids = [commit(repo, "first", FILES | {"old.txt": "old\n"})]
    git(repo, "tag", "-a", "v1", "-m", "v1")
    ids += [commit(repo, "second", {"old.txt": None}), commit(repo, "base", {"README": "hi\n"})]
    ids.append(commit(repo, "the fix", {"src/a.py": "a = 2\n"}))
    git(repo, "tag", "v2")
    git(repo, "checkout", "-qb", "work", ids[2])
    for name, text in INSTALLED.items():
        File(text.encode()).write(repo / name)
    return repo, ids


@pytest.fixture(scope="module")
def image(origin):
    folders = {"usr/src/app": origin[0]}
    env = {"MODE": "a b", "discovery.type": "single node"}
    return tiny_image(SYSTEM, folders=folders, workdir="/usr/src/app", env=env)


def fixture_of(sandbox, folder, **fields):
    (folder / "fixture.yaml").write_text(yaml.safe_dump(fields))
    return asyncio.run(materialised(sandbox, load_fixture(folder)))


@pytest.fixture(scope="module")
def environment(bubblewrap, image, tmp_path_factory):
    return environment_of(fixture_of(bubblewrap, tmp_path_factory.mktemp("app"), image=image))


def test_a_fixture_has_the_files_of_its_image(bubblewrap, image, tmp_path):
    fixture = fixture_of(bubblewrap, tmp_path, image=image)
    assert (fixture.workdir, fixture.version) == ("/usr/src/app", load_fixture(tmp_path).version)
    assert set(fixture.files) == {*FILES, "README"}
    assert fixture.original("src/a.py") == b"a = 1\n"


def test_commands_run_as_in_a_container_of_the_image(bubblewrap, environment):
    with opened(bubblewrap, environment) as box:
        said = box.sh("echo $(id -u) $HOME $PWD $MODE $(command -v git) $(cat /tmp/seed)")
        assert said == "0 /root /usr/src/app a b /usr/bin/git seed\n"
        box.sh("chown 7:7 /etc/tool.conf && chmod 0 /etc/tool.conf && echo new >/etc/tool.conf")
        assert box.sh(r"sed -n 's/:.*//p' /proc/net/dev").split() == ["lo"]
    with opened(bubblewrap, environment, user="dev") as box:
        said = box.sh("echo $(id -u) $(id -g) $HOME $(cat /etc/tool.conf)")
        assert said == "1234 1235 /home/dev old\n"


def test_variables_that_bash_cannot_name_reach_commands_and_services(bubblewrap, image, tmp_path):
    show = "grep -az '^[a-z]*[.-]' /proc/self/environ | sort -z"
    service = {"name": "db", "start": f"{show} >/tmp/seen; sleep 99", "ready": "test -s /tmp/seen"}
    env = {"log-level": "it's $high"}
    fixture = fixture_of(bubblewrap, tmp_path, image=image, env=env, services=[service])
    with opened(bubblewrap, environment_of(fixture)) as box:
        seen = box.sh(f"{{ {show}; cat /tmp/seen; }} | tr '\\0' ,")
    assert seen == "discovery.type=single node,log-level=it's $high," * 2


def test_history_ends_at_the_base_commit(bubblewrap, environment, origin):
    _, ids = origin
    with opened(bubblewrap, environment) as box:
        assert box.sh("git log --all --topo-order --reflog --format=%H").split() == ids[2::-1]
        assert box.sh("git tag; git branch --show-current; git status --short") == "v1\nwork\n"
        assert box.sh(f"git show {ids[0]}:old.txt; git fsck") == "old\n"
        assert box.run(f"git cat-file -e {ids[3]}", 60).exit_code != 0
        assert box.sh("find / -name .git 2>/dev/null | sort").split() == [
            "/opt/planmeter/repo/.git",
            "/usr/src/app/.git",
        ]


def test_the_lock_holds_and_changes_are_seen(bubblewrap, environment):
    with opened(bubblewrap, environment, read_only=True) as box:
        for attempt in ("touch new", "mount -o remount,rw $PWD", "unshare -Urm true"):
            assert box.run(attempt, 60).exit_code != 0
        box.sh("touch node_modules/scratch")
        box.set_read_only(False)
        assert box.sh("cat node_modules/dep/index.js src/fast.so build/out") == "dep\nso\nout\n"
        box.sh("echo b >src/b.py; echo more >>build/out")
        assert box.changed() == {"src/b.py": "modified"}
        assert box.read("src/c.py", 10) == b""  # though the two are one file in the cache
        box.sh("""rm src/fast.so; perl -e 'rename "src", "lib" or die'""")
        assert set(box.changed()) == {
            f"{top}/{name}.py" for top in ("src", "lib") for name in "abc"
        }


MESS = (
    "echo new >/etc/tool.conf; rm -r /opt/lib; mkdir -p /opt/lib /opt/new/x; echo 3 >/opt/lib/deep;"
    "ln -s /etc /opt/new/link; chmod 500 /opt/new; rm /tmp/seed; echo rc >~/.rc"
)


def test_a_fresh_sandbox_starts_from_all_that_was_left(bubblewrap, environment, tmp_path):
    with opened(bubblewrap, environment) as box:
        box.sh(MESS)
        box.sh("mv src lib; git add -A lib; git commit -qm moved; echo x >>build/out")
        box.sh("rm node_modules/dep/index.js; echo y >node_modules/new.js; chmod +x README")
        box.sh("mkdir /tests; echo 'exit 0' >/tests/test.sh")
        left, state = box.leftovers(), box.sh(STATE)
    (tmp_path / "test.sh").write_text("exit 1")
    tmp_path.chmod(0o755)
    with opened(bubblewrap, environment, leftovers=left, mounts={"/tests": tmp_path}) as box:
        assert box.sh(STATE) == state
        assert box.sh("cat /tests/test.sh") == "exit 1"


def test_what_changes_no_size_or_date_is_handed_over_too(bubblewrap, tmp_path):
    files = {"app/port": "80", "app/port.new": "81", "app/my keys/a": "", "srv/www/a": ""}
    image = tiny_image(files, workdir="/app")
    environment = environment_of(fixture_of(bubblewrap, tmp_path, image=image))
    with opened(bubblewrap, environment) as box:
        box.sh("sleep 0.02; mv port.new port; chmod 700 my*; chmod 1777 /srv/www")
        left = box.leftovers()
    with opened(bubblewrap, environment, leftovers=left) as box:
        assert box.sh("stat -c %a my* /srv/www; cat port*").split() == ["700", "1777", "81"]


def test_read_only_folders_are_handed_over_and_reset_for_any_user(bubblewrap, environment):
    with opened(bubblewrap, environment, user="dev") as box:
        box.sh(
            "mkdir -p /logs/a/b; touch /logs/a/b/c /logs/z; ln -s b /logs/a/l; chmod -R a-w /logs"
        )
        left = box.leftovers()
        box.reset_system()
        box.sh("[ ! -e /logs ]")
    with opened(bubblewrap, environment, user="dev", leftovers=left) as box:
        assert box.sh("stat -c %a /logs/a/l/c") == "444\n"


def test_a_reset_undoes_only_what_was_written_outside_since_the_mark(bubblewrap, environment):
    with opened(bubblewrap, environment, ignored=["~/.agent/*"]) as box:
        box.sh(
            "mkdir ~/.agent; echo early >/tmp/early; rm /opt/lib/one; touch ~/.agent/session new"
        )
        state = box.sh(STATE)
        box.mark_system()
        box.sh(f"{MESS}; echo late >>/tmp/early; echo plan >/plans/p; echo talk >~/.agent/session")
        box.reset_system()
        assert box.sh("cat /plans/p ~/.agent/session; : >~/.agent/session") == "plan\ntalk\n"
        assert box.sh(STATE) == state


def test_approving_a_later_plan_keeps_earlier_work_in_installed_folders(bubblewrap, environment):
    with opened(bubblewrap, environment) as box:
        box.sh("(cd node_modules; mkdir made; echo built >made/a.js; rm dep/index.js)")
        state = box.sh(STATE)
        box.mark_system()
        box.set_read_only(True)
        box.sh("(cd node_modules; echo tried again >made/a.js; touch dep/late)")
        box.discard_installed_writes()
        box.reset_system()
        assert box.sh(STATE) == state


def test_the_images_own_files_have_a_cap(environment):
    with opened(Bubblewrap(disk_mb=1), environment) as box:
        with pytest.raises(SandboxLimitError, match="disk"):
            box.run("echo 2 >src/a.py; head -c 5000000 /dev/zero >/opt/big", 60)
        assert list(box.snapshot()) == ["src/a.py"]
        assert box.leftovers().archive


def test_an_image_needs_only_a_shell(bubblewrap, tmp_path):
    files = {"srv/code/a.txt": "a\n", "app": Path("/srv/code")}
    fixture = fixture_of(
        bubblewrap, tmp_path, image=tiny_image(files, workdir="/app", programs="sh")
    )
    overlay = {"t/hidden.txt": File(b"hidden\n")}
    with opened(bubblewrap, environment_of(fixture), overlay=overlay) as box:
        box.sh("echo b >>a.txt; echo c >/c")
        assert box.changed() == {"a.txt": "modified"}
        box.reset_system()
        assert box.sh("pwd; git status -s; [ ! -e /c ]") == "/srv/code\n M a.txt\n?? t/\n"


def test_an_images_bashrc_is_never_run(bubblewrap, tmp_path):
    files = {"root/.bashrc": "export FROM_RC=1; echo ran >>/tmp/rc", "app/a.txt": "a\n"}
    fixture = fixture_of(bubblewrap, tmp_path, image=tiny_image(files, workdir="/app"))
    with opened(bubblewrap, environment_of(fixture)) as box:
        assert box.sh('echo "[$FROM_RC]"; ls /tmp') == "[]\n"


@pytest.mark.parametrize("built", [1_600_000_000, 1_790_000_000])
def test_an_images_build_is_as_fresh_or_stale_as_it_was(bubblewrap, tmp_path, built):
    dates = {".gitignore": built, "old.c": built - 9, "a.o": built, "new.c": built + 9.5}
    for name, date in dates.items():
        File(b"*.o\n" if name == ".gitignore" else bytes(1_100_000)).write(tmp_path / "app" / name)
        os.utime(tmp_path / "app" / name, (date, date))
    image = tiny_image(folders={"app": tmp_path / "app"}, workdir="/app")
    with opened(bubblewrap, environment_of(fixture_of(bubblewrap, tmp_path, image=image))) as box:
        assert box.sh("ls -t; git status -s").split() == ["new.c", "a.o", "old.c"]
        box.sh("chmod 644 old.c new.c")
        assert box.changed() == {}


def test_commits_of_one_repository_share_their_disk(bubblewrap, origin, tmp_path, monkeypatch):
    monkeypatch.setattr(history, "STRETCH", 2)
    repo, ids = origin
    earlier, later = (
        fixture_of(bubblewrap, tmp_path, git={"url": str(repo), "commit": id}, workdir="/my code")
        for id in (ids[2], ids[3])
    )
    assert (earlier.original("src/a.py"), later.original("src/a.py")) == (b"a = 1\n", b"a = 2\n")
    assert (earlier.repo / "README").samefile(later.repo / "README")
    packs = [
        {pack.stat().st_ino for pack in fixture.repo.parent.rglob("*.pack")}
        for fixture in (earlier, later)
    ]
    assert len(packs[0] & packs[1]) == 1
    with opened(bubblewrap, environment_of(earlier), read_only=True) as box:
        assert (
            box.sh("git log --all --topo-order --format=%H; git fsck; git status -s").split()
            == ids[2::-1]
        )
        assert box.sh("pwd; git describe --abbrev=0; ! touch new 2>/dev/null") == "/my code\nv1\n"
        assert box.run(f"git cat-file -e {ids[3]}", 60).exit_code != 0


def test_a_commit_is_installed_where_it_will_run(bubblewrap, origin, tmp_path):
    source = {"url": str(origin[0]), "commit": origin[1][2]}
    install = "mkdir deps; pwd >deps/where; echo made >made.txt"
    fixture = fixture_of(bubblewrap, tmp_path, git=source, install=install, workdir="/code")
    with opened(bubblewrap, environment_of(fixture)) as box:
        assert box.sh("cat deps/where made.txt; git status -s") == "/code\nmade\n"
        assert box.snapshot() == {}


def test_a_folder_runs_in_an_image_with_what_that_installed(bubblewrap, image, tmp_path):
    File(b"mine\n").write(tmp_path / "repo/mine.txt")
    with opened(bubblewrap, environment_of(fixture_of(bubblewrap, tmp_path, image=image))) as box:
        said = box.sh(
            "cat mine.txt node_modules/dep/index.js build/out; git status -s; ls README*; :"
        )
        assert said.startswith("mine\ndep\nout\nls: ")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"workdir": "/"}, "working directory"),
        ({"workdir": "/proc/app"}, "/proc"),
        ({"workdir": "app"}, "absolute"),
        ({"workdir": "/usr/src/app/src"}, "within the git repository"),
        ({"workdir": "/etc/tool.conf"}, "is a file"),
        ({"user": "stranger"}, "stranger"),
        ({"install": "true"}, "install"),
        ({"git": {"url": "nowhere", "commit": "main"}}, "40 digits"),
        ({"git": {"url": "nowhere", "commit": "a" * 40}}, "could not be fetched"),
    ],
)
def test_what_cannot_run_is_refused_by_name(bubblewrap, image, tmp_path, fields, cause):
    with pytest.raises(InputError, match=cause):
        fixture_of(bubblewrap, tmp_path, image=image, **fields)


def test_nothing_is_mounted_through_an_images_link(bubblewrap, tmp_path):
    image = tiny_image({"plans": Path("/elsewhere")}, workdir="/app", programs="sh")
    with pytest.raises(InputError, match="/plans is a link"):
        fixture_of(bubblewrap, tmp_path, image=image)


def test_a_users_own_sandbox_is_given_no_image(image, tmp_path):
    with pytest.raises(InputError, match="sandbox=auto"):
        fixture_of(object(), tmp_path, image=image)


def test_services_start_again_after_a_reset(bubblewrap, environment):
    service = Service("db", "echo $$ >/tmp/db; exec sleep 600", ready="[ -s /tmp/db ]")
    with opened(bubblewrap, replace(environment, services=(service,), version="db")) as box:
        box.mark_system()
        first = box.sh("cat /tmp/db").strip()
        box.reset_system()
        box.sh(f"until [ $(cat /tmp/db) != {first} ]; do sleep 0.01; done; kill -0 $(cat /tmp/db)")


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests have run as an ordinary user")
def test_an_ordinary_user_runs_an_image_too(tmp_path):
    as_user = ["unshare", "--map-user=1000", "--map-group=1000", sys.executable, "-m", "pytest"]
    chosen = ["-q", __file__, "-k", "container or lock_holds or all_that", f"--basetemp={tmp_path}"]
    done = subprocess.run([*as_user, *chosen], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
