"""What every command shares: one message for bad input, and a notice while kernels compile."""

import gc
from typing import Any

import click

from spn.cli.terminal import compile_notice, printable
from spn.errors import InputError


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly.
        except InputError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        except MemoryError:
            message = "this input needs more memory than there is"
        click.echo("Error: " + "\n".join(map(printable, message.split("\n"))), err=True)
        ctx.exit(2)


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(100_000)  # Importing and compiling make millions of objects that are not garbage.
        with compile_notice():
            return super().invoke(ctx)


_Group.command_class = _Command


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="padd")
def main() -> None:
    """Proven most-likely answers, and other queries, on sum-product networks."""
