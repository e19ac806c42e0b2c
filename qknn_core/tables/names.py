"""Find columns, sheets and variables by name or position, the way people write them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from qknn_core.errors import InputError
from qknn_core.messages import listed, quoted

LABEL_NAMES = ("class", "classes", "classid", "classlabel", "label", "labels", "target", "outcome")


def fold(name: str) -> str:
    """A column's name without letter case, spaces, and the marks that join words."""
    return re.sub(r"[\s_.\-']", "", unicodedata.normalize("NFKC", name).casefold())


def column_names(header: Sequence[str]) -> list[str]:
    """Names that are all different: `column_3` for an empty third one, and `x_2` for a second `x`."""
    names: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for place, cell in enumerate(header, 1):
        name = stem = " ".join(unicodedata.normalize("NFC", cell).split()) or f"column_{place}"
        while name in names:
            uses[stem] += 1
            name = f"{stem}_{uses[stem] + 1}"
        names[name] = None
    return list(names)


def place_of(wanted: str, names: Sequence[str]) -> int | None:
    """The place of a name: as written, or else in any letter case and spacing."""
    if wanted in names:
        return names.index(wanted)
    close = [place for place, name in enumerate(names) if fold(name) == fold(wanted)]
    if len(close) > 1:
        raise InputError(f"{quoted(wanted)} could be {listed(names[p] for p in close)}. Write it exactly.")
    return close[0] if close else None


def locate(wanted: str | int, names: Sequence[str], flag: str) -> int:
    """The place of a name, of a position from 1 (or from -1 at the end), or of first or last."""
    if isinstance(wanted, str) and (place := place_of(wanted.strip(), names)) is not None:
        return place
    position = {"first": "1", "last": "-1"}.get(str(wanted).lower(), str(wanted).strip())
    if re.fullmatch(r"-?\d{1,9}", position) and 1 <= abs(int(position)) <= len(names):
        return int(position) - 1 if int(position) > 0 else len(names) + int(position)
    raise InputError(
        f"{flag} {quoted(wanted)} matches nothing. Give a position from 1 to {len(names):,}, "
        f"or one of {listed(names, 40)}."
    )


def locate_all(wanted: Iterable[str | int], names: Sequence[str], flag: str) -> list[int]:
    """The places of several columns. Commas separate them, unless a name holds the comma."""
    pieces: list[str | int] = []
    for item in wanted:
        whole = not isinstance(item, str) or place_of(item, names) is not None
        pieces += [item] if whole else [piece for piece in str(item).split(",") if piece.strip()]
    return list(dict.fromkeys(locate(piece, names, flag) for piece in pieces))
