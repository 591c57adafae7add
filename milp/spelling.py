"""Column names that every reader of LP and MPS files takes as they are."""

import re
from collections.abc import Sequence

_LONGEST = 90  # CBC's LP reader takes 100 characters, and a suffix may follow.
_KEYWORDS = (
    "max|maximi[sz]e|maximum|min|minimi[sz]e|minimum|subject|such|st|s\\.t\\.|st\\.|bounds?|free|"
    "bin|binary|binaries|gen|generals?|integers?|semis?|sos|end|obj|"
    "objective|value|r[0-9]+(\\.lower)?"  # A solution file has numbers after these words, and after our rows' names.
)
# A reader that tries a number first would find one at the start of `info` or `nanny`.
_RESERVED = re.compile(rf"[0-9.]|inf|nan|({_KEYWORDS})?$", re.IGNORECASE)
_FOREIGN = re.compile(r"[^A-Za-z0-9_.]")


def portable_names(names: Sequence[str]) -> list[str]:
    """Return distinct names that are safe in any file. A name that is safe already keeps its spelling.

    Any character but a letter, a digit, `_` and `.` becomes `_`, a name that could be read as a number or
    a keyword gets `_` in front, and `_2`, `_3`, ... tell apart names that have become equal.
    """
    spelled = [_FOREIGN.sub("_", name[:_LONGEST]) for name in names]
    spelled = ["_" + name if _RESERVED.match(name) else name for name in spelled]
    if len(set(spelled)) == len(spelled):
        return spelled
    taken = set(spelled)
    repeats: dict[str, int] = {}
    for position in sorted(range(len(names)), key=lambda position: names[position] != spelled[position]):
        stem = spelled[position]
        if stem in repeats:
            while spelled[position] in taken:
                repeats[stem] += 1
                spelled[position] = f"{stem}_{repeats[stem]}"
            taken.add(spelled[position])
        repeats.setdefault(stem, 1)
    return spelled
