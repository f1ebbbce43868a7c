"""Converting a file with LibreOffice.

Starting it takes ten times as long as converting a file, so a run starts it once. A later `soffice` command with the
same profile only hands its arguments to the one that is running, and waits.
"""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ragpipe import subprocesses
from ragpipe.errors import ReadError
from ragpipe.readers import limits, session

_USUAL_FOLDERS = (r"C:\Program Files\LibreOffice\program", "/Applications/LibreOffice.app/Contents/MacOS")
_SECONDS_TO_START = 100
_SYSTEM_FOLDERS = (
    *("/bin", "/dev", "/etc", "/lib", "/lib64", "/nix", "/proc", "/sys", "/usr"),
    *("/var/cache/fontconfig", "/var/lib/libreoffice", "/var/spool/libreoffice"),
)
# A document runs no code, and pulls in neither a web page nor another file of this machine.
_SETTINGS = {
    "Office.Common/Security/Scripting": {
        "DisableMacrosExecution": "true",
        "MacroSecurityLevel": "3",
        "DisableActiveContent": "true",
        "BlockUntrustedRefererLinks": "true",
    },
    "Office.Writer/Content/Update": {"Link": "0"},
    "Office.Calc/Content/Update": {"Link": "1"},
    "Office.Java/VirtualMachine": {"Enable": "false"},
    "Office.Common/Misc": {"UseOpenCL": "false", "CrashReport": "false"},
    "Office.Jobs/Jobs/org.openoffice.Office.Jobs:Job['UpdateCheck']/Arguments": {"AutoCheckEnabled": "false"},
    # After what it takes for an upgrade, it spends a second on testing its graphics.
    "Setup/Product": {"ooSetupLastVersion": "999.0"},
    "Setup/Office": {"ooSetupInstCompleted": "true"},
}


@cache
def program() -> Path | None:
    """Where `soffice` is, if it is installed."""
    found = shutil.which("soffice", path=os.pathsep.join([*os.get_exec_path(), *_USUAL_FOLDERS]))
    return Path(found).resolve() if found else None


def convert(source: Path, import_filter: str, suffix: str) -> Path | None:
    """Write the converted file beside `source`, which is under `session.folder()`. None if it cannot be opened."""
    folder, target = session.folder(), source.with_suffix(suffix)
    seconds = limits.seconds(source.stat().st_size) / 4
    # Without a filter, LibreOffice opens a damaged file as plain text.
    request = [f"--infilter={import_filter}", "--convert-to", suffix[1:], "--outdir", str(source.parent), str(source)]
    with _turn(folder):
        while True:
            if not (inherited := _running(folder)):
                _start(folder)
            session.restart_clock()
            try:
                subprocess.run(
                    [str(program()), *_arguments(folder), *request], timeout=seconds, check=False, **_confined(folder)
                )
            except subprocess.TimeoutExpired:
                raise ReadError(f"converting it took longer than the limit of {seconds:.0f} s; split it") from None
            if target.exists() or _running(folder):
                return target if target.exists() else None
            # One that was running before may have ended with the worker that started it, and not because of this file.
            if not inherited:
                raise ReadError(limits.crash_of("LibreOffice"))


def stop(folder: Path) -> None:
    """End the LibreOffice that was started for this folder, if there is one."""
    if not (first := _running(folder)):
        return
    import psutil

    with suppress(psutil.Error, OSError):
        for process in [*first.children(recursive=True), first]:
            # It listens on a socket in /tmp, which it has no time to remove.
            sockets = [found.laddr for found in process.net_connections("unix")] if os.name == "posix" else []
            process.kill()
            for socket in (name for name in sockets if "SingleOfficeIPC" in name):
                Path(socket).unlink(missing_ok=True)
    (folder / "office.pid").unlink(missing_ok=True)


@contextmanager
def _turn(folder: Path) -> Iterator[None]:
    """One conversion at a time. One that was cut short may have left LibreOffice stuck, so the next starts anew."""
    from filelock import FileLock, Timeout

    lock, unfinished = FileLock(folder / "office.lock"), folder / "office.busy"
    while not lock.is_locked:
        session.restart_clock()
        with suppress(Timeout):
            lock.acquire(timeout=10, poll_interval=0.01)
    try:
        if unfinished.exists():
            stop(folder)
        unfinished.touch()
        yield
        unfinished.unlink()
    except ReadError:
        stop(folder)
        raise
    finally:
        lock.release()


def _running(folder: Path) -> Any:
    with suppress(OSError, ValueError):
        pid, born = (folder / "office.pid").read_text().split()
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(int(pid))
            if abs(process.create_time() - float(born)) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
    return None


def _arguments(folder: Path) -> list[str]:
    return [f"-env:UserInstallation={(folder / 'office').as_uri()}", "--headless", "--norestore", "--nologo"]


def _confined(folder: Path) -> dict[str, Any]:
    """How to run it. Whatever its settings, it copies a linked picture into a slide or a sheet if it can read that."""

    def confine() -> None:
        subprocesses.end_with_parent()
        subprocesses.read_only_under([*_SYSTEM_FOLDERS, str(Path(str(program())).parents[1]), str(folder)])

    libraries = str(folder / "office"), os.environ.get("LD_LIBRARY_PATH")
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return {
        **quiet,
        "env": {**os.environ, "TMPDIR": str(folder), "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries))},
        "preexec_fn": confine if os.name == "posix" else None,
    }


def _start(folder: Path) -> None:
    import psutil

    # On Linux `soffice` is a script. The program behind it is started directly, so that it can end with this process.
    launcher = Path(str(program()))
    direct = launcher.with_name("soffice.bin")
    command = [str(direct if os.name == "posix" and direct.exists() else launcher), *_arguments(folder)]
    profile, deadline = folder / "office", time.monotonic() + _SECONDS_TO_START
    session.restart_clock()
    if not profile.exists():
        _write_settings(profile)
        # With a new profile it sets that up, and exits.
        subprocess.run(
            [*command, "--terminate_after_init"], timeout=_SECONDS_TO_START, check=False, **_confined(folder)
        )
    (profile / ".lock").unlink(missing_ok=True)
    # It exits when its last document closes, so an empty one stays open.
    process = psutil.Popen([*command, "private:factory/swriter"], **_confined(folder))
    (folder / "office.pid").write_text(f"{process.pid} {process.create_time()}")
    while not (profile / ".lock").exists():
        if process.poll() is not None or time.monotonic() > deadline:
            raise ReadError(f"LibreOffice, which converts it, does not start; try `{launcher} --headless --version`")
        time.sleep(0.02)


def _write_settings(profile: Path) -> None:
    items = (
        f'<item oor:path="/org.openoffice.{path}"><prop oor:name="{name}"><value>{value}</value></prop></item>'
        for path, values in _SETTINGS.items()
        for name, value in values.items()
    )
    (profile / "user").mkdir(parents=True)
    # It would wait 20 s for the player of each sound or film, and no setting stops that. An empty library does.
    (profile / "libgstreamer-1.0.so.0").touch()
    (profile / "user" / "registrymodifications.xcu").write_text(
        f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{"".join(items)}</oor:items>'
    )
