"""Running the master and the client that the wheel holds."""

import os
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

_PROGRAMS = Path(__file__).with_name("bin")
_BAD_INPUT, _INTERRUPTED = 2, 130


class QuadrilleError(RuntimeError):
    """The master failed. The text is its message."""


class InputError(QuadrilleError, ValueError):
    """The master refused the data, a setting or a request."""


class QuadrilleWarning(UserWarning):
    """One of the master's warnings."""


def run_master(arguments: Sequence[str], on_line: Callable[[str], None] = lambda _: None) -> None:
    """Passes each line of the log to `on_line`, and repeats the warnings once the master has ended.

    Whatever interrupts this, the master first gets to save a checkpoint.
    """
    log: list[str] = []
    with subprocess.Popen(
        [_PROGRAMS / "quadrille-master", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        assert process.stderr
        try:
            for line in process.stderr:
                log.append(line)
                on_line(line.rstrip("\n"))
        except BaseException:
            # Ctrl-C may be on its way to the master too, and must come first: after another signal
            # it would forgo the checkpoint.
            try:
                time.sleep(0.5)
            finally:
                process.terminate()
            process.communicate()
            raise
    for line in dict.fromkeys(log):
        if line.startswith("warning: "):
            warnings.warn(line.removeprefix("warning: ").strip(), QuadrilleWarning, stacklevel=3)
    if process.returncode == _INTERRUPTED:
        raise KeyboardInterrupt
    if process.returncode:
        _, said, message = ("\n" + "".join(log)).rpartition("\nerror: ")
        kind = InputError if process.returncode == _BAD_INPUT else QuadrilleError
        ending = "" if said else f"the master ended with status {process.returncode}:\n"
        raise kind(ending + message.strip()[-4000:])


def resolved_config(arguments: Sequence[str]) -> str | None:
    """As YAML. None if the master refuses the arguments, which a run then reports."""
    command = [str(_PROGRAMS / "quadrille-master"), *arguments, "--check"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    return None if done.returncode else done.stdout


def _become(name: str) -> None:
    # Python ignores these two, and a program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(_PROGRAMS / name, [name, *sys.argv[1:]])


def master() -> None:
    _become("quadrille-master")


def client() -> None:
    _become("quadrille-client")
