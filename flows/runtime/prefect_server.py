"""The process that serves a workspace's own Prefect API. Its arguments are a folder, and the database's name there.

It prints its URL once it answers, and ends when its standard input does, so it cannot outlive a run that is killed.
"""

import os
import socket
import sys
import threading
import time
from pathlib import Path

from riemanninfer.flows.runtime.prefect_template import from_template
from riemanninfer.imports import without_collection


def main(folder: str, database: str) -> None:
    with without_collection():
        import uvicorn
        from filelock import FileLock
        from prefect.server.api.server import create_app

        os.chdir(folder)
        server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True), log_config=None, lifespan="on"))
    listener = socket.create_server(("127.0.0.1", 0))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with FileLock("prefect.lock"), from_template(Path(database)):  # first use migrates the database
        thread.start()
        while not server.started:
            if not thread.is_alive():
                raise SystemExit(1)
            time.sleep(0.02)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/api", flush=True)
    sys.stdin.read()
    server.should_exit = True
    thread.join(10)
    os._exit(0)  # the run waits for this process, and nothing is left to save


if __name__ == "__main__":
    main(*sys.argv[1:])
