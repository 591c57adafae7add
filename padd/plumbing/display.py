"""Showing users' text as text, in terminals and in Graphviz pictures."""

import os
from pathlib import Path
from typing import Any

from padd.plumbing.files import replacing

_LONGEST_LABEL = 200


def printable(text: str) -> str:
    """Spell out control characters, so that a name in a user's file cannot steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def picture_label(text: str) -> str:
    """Shorten a text, and keep Graphviz from reading it as escapes or entities."""
    shown = printable(text[:_LONGEST_LABEL]) + "..." * (len(text) > _LONGEST_LABEL)
    return shown.replace("\\", "\\\\").replace("&", "&amp;")


def write_picture(graph: Any, path: str | os.PathLike[str]) -> None:
    """Write a Graphviz graph in the format that the suffix names.

    Raises:
        ValueError: the suffix is unknown, or Graphviz is needed and is missing or fails.
    """
    import graphviz

    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in graphviz.FORMATS:
        raise ValueError(f"{path}: the suffix names no picture format; try .svg, .png, .pdf or .dot")
    try:
        picture = graph.source.encode() if suffix in ("dot", "gv") else graph.pipe(suffix, quiet=True)
    except graphviz.ExecutableNotFound:
        raise ValueError(f"{path}: this needs the Graphviz program `dot`; install it, or write a .dot file") from None
    except graphviz.CalledProcessError as error:
        raise ValueError(f"{path}: Graphviz failed: {error.stderr.decode(errors='replace').strip()}") from None
    with replacing(path) as scratch:
        scratch.write_bytes(picture)
