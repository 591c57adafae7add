"""Ctrl-C and SIGTERM, heard only where the work so far can be kept."""

import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

import click

from spn.cli.terminal import notice

INTERRUPTED = 130  # The exit status that shells give to Ctrl-C.

_RETRY_SECONDS = 0.01
_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@dataclass
class _Stops:
    """The signals that have asked the running command to stop."""

    last: int = signal.SIGINT
    is_held: bool = False
    is_pending: bool = False


@contextmanager
def quiet_interrupts(context: click.Context) -> Iterator[None]:
    """End a command that is stopped with one line, and the exit status that shells give to its signal."""
    stops = context.meta[__name__] = _Stops()
    try:
        with _safe_interrupts(stops):
            yield
    except KeyboardInterrupt:
        notice("Interrupted.")
        context.exit(INTERRUPTED - signal.SIGINT + stops.last)


@contextmanager
def finishing() -> Iterator[None]:
    """Put off Ctrl-C until the block has saved the work. A second one is heard at once."""
    stops: _Stops = click.get_current_context().meta[__name__]
    stops.is_held = True
    try:
        yield
    finally:
        stops.is_held = False
    if stops.is_pending:
        raise KeyboardInterrupt


@contextmanager
def _safe_interrupts(stops: _Stops) -> Iterator[None]:
    """Take SIGTERM and a closed terminal for Ctrl-C, so that they too keep the work and leave no scratch files.

    Put it off inside imports, LLVM and finalizers, which lose it or turn it into another error.
    """

    def is_fragile(frame: FrameType) -> bool:
        module = frame.f_globals.get("__name__", "")
        return module.startswith(("importlib._bootstrap", "llvmlite")) or frame.f_code.co_name == "__del__"

    def interrupt(number: int, frame: FrameType | None) -> None:
        stops.last = number
        if stops.is_held and not stops.is_pending:
            stops.is_pending = True
            return
        if not any(is_fragile(caller) for caller, _ in traceback.walk_stack(frame)):
            raise KeyboardInterrupt
        retry = threading.Timer(_RETRY_SECONDS, signal.raise_signal, [number])
        retry.daemon = True
        retry.start()

    is_main = threading.current_thread() is threading.main_thread()
    # A signal that the caller ignores or handles, as under `nohup`, is left alone.
    usual = {number: signal.getsignal(number) for number in _STOPS if is_main}
    usual = {number: way for number, way in usual.items() if way in (signal.SIG_DFL, signal.default_int_handler)}
    for number in usual:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, way in usual.items():
            signal.signal(number, way)
