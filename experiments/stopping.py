"""SIGTERM ends a command as Ctrl-C does."""

import signal
import threading
from typing import Any, NoReturn


class Terminated(KeyboardInterrupt):
    pass


def _terminate(*_: Any) -> NoReturn:
    raise Terminated


def stop_on_sigterm() -> None:
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _terminate)


def exit_status(stop: KeyboardInterrupt) -> int:
    return 128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT)
