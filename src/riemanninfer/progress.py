"""How long work tells whoever is watching."""

import logging
import threading
from collections.abc import Callable
from contextvars import ContextVar

log = logging.getLogger("riemanninfer")

# Called with a stage's name, how much more of it is done, and how much there is in all.
Watcher = Callable[[str, float, int], None]
watcher: ContextVar[Watcher] = ContextVar("watcher", default=lambda stage, advance, total: None)

# Set on Ctrl-C, because a library that a KeyboardInterrupt lands in may swallow it or wrap it in an error of its own.
interrupted = threading.Event()
