"""What every command shares: one message for bad input, a quiet Ctrl-C or SIGTERM, and a notice of compiling."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click

from spn.base.errors import InputError
from spn.cli.interrupts import quiet_interrupts
from spn.cli.terminal import compile_notice, notice, warnings_as_notices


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
        with quiet_interrupts(ctx), compile_notice(), warnings_as_notices():
            return super().invoke(ctx)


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


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="padd")
def main() -> None:
    """Proven most-likely answers, and other queries, on sum-product, Bayesian and Markov networks."""
