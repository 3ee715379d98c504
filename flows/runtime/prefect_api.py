"""The Prefect API in the user's profile or environment, or for users who have none, one on loopback."""

import atexit
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from prefect.events.worker import EventsWorker
from prefect.settings import get_current_settings, temporary_settings

from riemanninfer.storage.workspace import PREFECT_DATABASE, PREFECT_SETTINGS, state_folder, ui_urls

_UNUSED = {"PREFECT_SERVER_UI_ENABLED": "false", "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false"}
_SECONDS_TO_STOP = 15


class _Server:
    def __init__(self, folder: Path):
        self.folder = folder
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.prefect_server", str(folder), PREFECT_DATABASE],
            env=os.environ | PREFECT_SETTINGS | _UNUSED,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            # Out of reach of Ctrl-C, so that it is there to hear of it.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        atexit.register(self.stop)

    @cached_property
    def url(self) -> str:
        for line in self._process.stdout or ():
            if line.startswith(b"http://"):
                return line.decode().strip()
        self._log.seek(0)
        said = self._log.read()[-500:].decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"Prefect's server did not start on {self.folder / PREFECT_DATABASE}: {said}")

    def serves(self, folder: Path) -> bool:
        return folder == self.folder and self._process.poll() is None and (folder / PREFECT_DATABASE).exists()

    def stop(self) -> None:
        atexit.unregister(self.stop)
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=_SECONDS_TO_STOP)
        self._process.kill()
        self._log.close()


# It stays until this process ends: Prefect's client sends its last events then, and later runs start sooner.
_server: _Server | None = None


def start_api(workspace: str) -> None:
    """Returns at once, so that the caller can import what it needs meanwhile."""
    global _server
    if get_current_settings().api.url or (_server and _server.serves(state_folder(workspace))):
        return
    if _server:
        # Or the process's one connection would stay with the old server. In an event loop it would not wait.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(EventsWorker.drain_all, timeout=_SECONDS_TO_STOP).result()
        _server.stop()
    _server = _Server(state_folder(workspace))


def using_api(workspace: str) -> AbstractContextManager[Any]:
    """After `start_api`."""
    if get_current_settings().api.url or not _server:
        return nullcontext()
    urls: dict[Any, str] = {"PREFECT_API_URL": _server.url, "PREFECT_UI_URL": ui_urls(workspace)["Prefect"]}
    return temporary_settings(urls)
