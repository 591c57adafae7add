"""What every command shares: one message for bad input, a quiet Ctrl-C or SIGTERM, and a notice of compiling."""

import atexit
import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from types import FrameType
from typing import Any

import click

from spn.base.errors import InputError
from spn.cli.terminal import compile_notice, notice, warnings_as_notices

INTERRUPTED = 130  # The exit status that shells give to Ctrl-C.

_RETRY_SECONDS = 0.01
_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@dataclass
class _Stops:
    """The signals that have asked the running command to stop."""

    last: int = signal.SIGINT
    is_held: bool = False
    is_pending: bool = False


class _Group(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        try:
            with _own_output():
                return super().main(*arguments, **options)
        except BrokenPipeError:
            sys.exit(1)
        except InputError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
        except MemoryError:
            message = "this input needs more memory than there is"
        for line in f"Error: {message}".split("\n"):
            notice(line)
        sys.exit(2)


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(5_000_000)  # Importing and compiling make millions of objects that are not garbage.
        atexit.register(gc.freeze)  # So the last collection, at exit, need not visit them.
        stops = ctx.meta[__name__] = _Stops()
        try:
            with _safe_interrupts(stops), compile_notice(), warnings_as_notices():
                return super().invoke(ctx)
        except KeyboardInterrupt:
            notice("Interrupted.")
            ctx.exit(INTERRUPTED - signal.SIGINT + stops.last)


_Group.command_class = _Command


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
def _own_output() -> Iterator[None]:
    """Reopen standard output, so that any name can be printed and a failed write raises in the block.

    Python's own stream may be unbuffered, and then drops what a full disk or a closed pipe did not take.
    """
    if sys.stdout is not sys.__stdout__:  # The caller has redirected it.
        yield
        return
    target, encoding = (sys.stdout.fileno(), sys.stdout.encoding) if sys.stdout else (os.devnull, None)
    with (
        open(target, "w", encoding=encoding, errors="backslashreplace", closefd=not sys.stdout) as output,
        redirect_stdout(output),
    ):
        yield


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


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="padd")
def main() -> None:
    """Proven most-likely answers, and other queries, on sum-product, Bayesian and Markov networks."""
