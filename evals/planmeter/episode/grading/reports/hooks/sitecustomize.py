"""Runs in the sandbox as each Python starts, and writes down the results that unittest gives.

unittest has no report of its own. This file must suit any Python 3, and import next to nothing.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOOKS = os.path.dirname(os.path.abspath(__file__))
STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
# A runner that a test starts is the subject of that test, and no part of the check.
NESTED = "PLANMETER_IN_TEST" in os.environ or "PYTEST_CURRENT_TEST" in os.environ


class RunnerWatcher:
    """An import hook that finds nothing, but learns when unittest or pytest is loaded."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "unittest.runner":
            watch(sys.modules["unittest.result"].TestResult)
        if name == "_pytest.helpconfig":  # pytest is loading its own plugins
            config_class = getattr(sys.modules.get("_pytest.config"), "Config", None)
            if hasattr(config_class, "_do_configure"):
                listen(config_class, "_do_configure", fix_seeds)


def fix_seeds(config: "Any") -> None:
    """Seed `random`, and the plugins that shuffle tests or draw examples, unless the check does."""
    import random

    random.seed(os.environ.get("PYTEST_XDIST_WORKER", "0"))
    options = vars(config.option)
    if options.get("randomly_seed") == "default":
        options["randomly_seed"] = 0
    if str(options.get("random_order_seed")).startswith("default:"):
        options["random_order_seed"] = "default:0"
    if options.get("hypothesis_seed", "absent") is None:
        options["hypothesis_seed"] = "0"


def watch(result_class: "Any") -> None:
    """Write each result as it is given, since some runners leave without Python's clean-up."""
    from json import dumps

    # Taken now, as a test may mock these while it runs.
    write, environ = os.write, os.environ
    path = os.path.join(HOOKS, "..", "results", str(os.getpid()) + ".events")
    report: list[int] = []
    seen: set[tuple[int, str]] = set()

    def record(result: object, test: "Any", status: str, error: "Any" = None) -> None:
        name = name_of(getattr(test, "test_case", test))  # a subtest speaks for its test
        if report and (id(result), name) not in seen:
            seen.add((id(result), name))
            kind = error[0].__name__ if isinstance(error, tuple) and error[0] else ""
            line = dumps({"file": "", "name": name, "status": status, "error": kind})
            write(report[0], line.encode() + b"\n")

    def start(result: object, test: object) -> None:
        if not report:
            environ["PLANMETER_IN_TEST"] = "1"
            report.append(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND))

    def end_subtest(result: object, test: object, subtest: object, error: object) -> None:
        if error is not None:
            record(result, test, "failed", error)

    def ending(status: str) -> "Any":
        return lambda result, test, *details, **named: record(result, test, status, *details[:1])

    listen(result_class, "startTest", start)
    listen(result_class, "addSubTest", end_subtest)
    for method, status in STATUSES.items():
        listen(result_class, method, ending(status))


def listen(owner: object, method: str, listener: "Any") -> None:
    original = getattr(owner, method)

    def heard(*arguments: object, **named: object) -> object:
        try:  # noqa: SIM105 (contextlib would slow every start)
            listener(*arguments, **named)
        except Exception:  # a result that is lost has not passed, and the test must not notice
            pass
        return original(*arguments, **named)

    setattr(owner, method, heard)


def name_of(test: "Any") -> str:
    """The test's id, with a script's name in the place of `__main__`."""
    module, dot, rest = str(test.id()).partition(".")
    if module == "__main__":
        script = getattr(sys.modules["__main__"], "__file__", module)
        module = os.path.splitext(os.path.basename(script))[0]
    return module + dot + rest


def watch_exit() -> None:
    """Write down the files on the stack if an exit ends the script, as against its last line."""
    process, real_exit = os.getpid(), os._exit
    script = "" if sys.argv[0] in ("-c", "-", "") else os.path.abspath(sys.argv[0])
    report = os.path.join(HOOKS, "..", "results", str(process) + ".exit")

    def record(frames: "Any") -> None:
        if frames and os.getpid() == process:
            names = [frame.f_code.co_filename for frame in frames]
            paths = ["" if name in ("<string>", "<stdin>") else os.path.abspath(name) for name in names]
            with open(report, "wb") as file:
                file.write(os.fsencode("\n".join([script] + paths)))  # noqa: RUF005

    def exit_now(status: int) -> None:
        frames, frame = [], sys._getframe().f_back
        while frame and frame.f_code is not run_script.__code__:
            frames.append(frame)
            frame = frame.f_back
        try:
            record(frames[::-1])
        finally:
            real_exit(status)

    def run_script(frame: "Any") -> None:
        """Run the frame's code in its stead, so that an exit passes through here, and then exit."""
        try:
            sys.call_tracing(exec, (frame.f_code, frame.f_globals))
        except SystemExit:
            frames, trace = [], caught().__traceback__
            while trace:
                frames.append(trace.tb_frame)
                trace = trace.tb_next
            record(frames)
            raise
        except Exception as error:
            sys.excepthook(type(error), caught(), error.__traceback__)
            raise SystemExit(1) from None
        raise SystemExit

    def on_call(frame: "Any", event: str, detail: object) -> None:
        if frame.f_globals.get("__name__") == "__main__":
            sys.settrace(None)  # a tracer slows all code, so this one only finds the script
            if frame.f_back is None:  # which it is not for a folder or an archive
                run_script(frame)

    os._exit = exit_now  # type: ignore[assignment]
    sys.settrace(on_call)


def caught() -> "Any":
    """The exception that is being handled, without the handler's frame in its traceback."""
    error: Any = sys.exc_info()[1]
    return error.with_traceback(error.__traceback__.tb_next)


def is_a_script() -> bool:
    """Whether Python runs a file or a text, as against a module or an installed program."""
    program: str = getattr(sys, "argv", ["-m"])[0]
    return program != "-m" and os.path.basename(os.path.dirname(program)) != "bin"


def run_hidden_namesake() -> None:
    """Leave the path as it would have been, and run the sitecustomize that this one hides."""
    sys.path[:] = [folder for folder in sys.path if folder != HOOKS]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = this


if __name__ == "sitecustomize":
    if not NESTED:
        sys.meta_path.insert(0, RunnerWatcher())
    run_hidden_namesake()
    # What a script starts in its turn may exit as it likes.
    if not NESTED and is_a_script() and os.environ.pop("PLANMETER_EXITS", ""):
        watch_exit()
