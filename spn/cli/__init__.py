"""The `spn` command. A command imports what it needs when it runs, so that `--help` is instant."""

from spn.cli import circuits, imputing, map, marginals, models, programs, repair, table_commands
from spn.cli.group import main

__all__ = ["circuits", "imputing", "main", "map", "marginals", "models", "programs", "repair", "table_commands"]
