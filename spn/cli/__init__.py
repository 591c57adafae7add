"""The `spn` command. A command imports what it needs when it runs, so that `--help` is instant."""

from spn.cli import circuits, export, map, models, tables
from spn.cli.group import main

__all__ = ["circuits", "export", "main", "map", "models", "tables"]
