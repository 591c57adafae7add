"""What every command shares: one message for bad input, a quiet Ctrl-C, and a notice of compiling."""

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from types import FrameType
from typing import Any

import click

from spn.base.errors import InputError
from spn.cli.terminal import compile_notice, notice

INTERRUPTED = 130  # The exit status that shells give to Ctrl-C.

_RETRY_SECONDS = 0.01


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
        gc.set_threshold(100_000)  # Importing and compiling make millions of objects that are not garbage.
        try:
            with _safe_interrupts(), compile_notice():
                return super().invoke(ctx)
        except KeyboardInterrupt:
            notice("Interrupted.")
            ctx.exit(INTERRUPTED)


_Group.command_class = _Command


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
def _safe_interrupts() -> Iterator[None]:
    """Put off Ctrl-C inside imports, LLVM and finalizers, which lose it or turn it into another error."""

    def is_fragile(frame: FrameType) -> bool:
        module = frame.f_globals.get("__name__", "")
        return module.startswith(("importlib._bootstrap", "llvmlite")) or frame.f_code.co_name == "__del__"

    def interrupt(number: int, frame: FrameType | None) -> None:
        if not any(is_fragile(caller) for caller, _ in traceback.walk_stack(frame)):
            raise KeyboardInterrupt
        retry = threading.Timer(_RETRY_SECONDS, signal.raise_signal, [number])
        retry.daemon = True
        retry.start()

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="padd")
def main() -> None:
    """Proven most-likely answers, and other queries, on sum-product networks."""
