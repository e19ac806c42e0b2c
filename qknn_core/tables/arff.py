"""Weka's ARFF and KEEL's dialect of it. No library reads both, or either as loosely as people write them."""

import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qknn_core.errors import InputError
from qknn_core.messages import counted, listed, quoted
from qknn_core.tables.limits import BLOCK_CELLS, check_size
from qknn_core.tables.names import LABEL_NAMES, column_names, fold, locate_all
from qknn_core.tables.source import Block, Source

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_COMMENT = re.compile(rf"(?<![^\s,{{])({_QUOTED})|(?<![^\s}}\]])%.*")
_BY_COMMAS = re.compile(rf",\s*+((?:\d++\s++)?(?:{_QUOTED})(?=\s*+(?:,|$))|[^,]*)")
_BY_SPACES = re.compile(rf"{_QUOTED}|[^\s,]+")
_TYPES = r"\{(?P<values>.*)\}|(?<=[\s'\"])((?P<numeric>numeric|real|integer)|string|date)\b.*"
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s++(?P<name>(?:{_QUOTED})\s*+|[^{{]+?)(?:{_TYPES})")
_MISSING = ["", "?", "<null>"]


def is_arff(head: str) -> bool:
    """Whether the start of a file declares attributes, whatever the file is called."""
    return bool(re.search(r"(?im)^[ \t]*+@attribute[ \t]", head))


def read_arff(chunks: Iterator[str], skipped: int) -> Source:
    """Without `@outputs`, a nominal last attribute is the target, as in Weka, unless another is so named."""
    numbered = enumerate((line for text in chunks for line in io.StringIO(text)), skipped + 1)
    bare = ((n, (_COMMENT.sub(r"\1", line) if "%" in line else line).strip()) for n, line in numbered)
    lines, header = ((n, line) for n, line in bare if line), list[list[str]]()
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.startswith("@") or not header:
            header.append([])
            check_size(0, len(header) - 3)
        header[-1].append(line)  # a long list of values may run over several lines
    attributes = [" ".join(part) for part in header if part[0].lower().startswith("@attribute")]
    if bad := [text for text in attributes if not _ATTRIBUTE.fullmatch(text)]:
        raise InputError(f"{quoted(bad[0])} needs a type: numeric, real, integer, string, date or {{a, b}}.")
    parsed = [found for found in map(_ATTRIBUTE.fullmatch, attributes) if found]
    names = column_names([_unquoted(found["name"]) for found in parsed])
    types = dict(zip(names, parsed, strict=True))
    values = {name: list(map(_unquoted, _cells(types[name]["values"] or "", 2))) for name in names}
    declared = {n: {"literal": values[n], "declared_numeric": bool(types[n]["numeric"])} for n in names}
    inputs, outputs = (_listed_under(keyword, header, names) for keyword in ("@input", "@output"))
    if outputs:
        inputs = inputs or [name for name in names if name not in outputs]
    elif not inputs and not any(fold(name) in LABEL_NAMES for name in names):
        outputs = [name for name in names[-1:] if values[name]]
    target = outputs[0] if len(outputs) == 1 else None
    return Source(names, _blocks(lines, values), features=inputs, target=target, declared=declared)


def _listed_under(keyword: str, header: list[list[str]], names: list[str]) -> list[str]:
    lists = [" ".join(part).split(None, 1)[1:] for part in header if part[0].lower().startswith(keyword)]
    wanted = [_unquoted(cell) for found in lists for text in found for cell in _cells(text, 1) if cell]
    return [names[place] for place in locate_all(wanted, names, keyword)]


def _cells(text: str, least: int) -> list[str]:
    """Split at commas or, if that gives too few cells, at white space too."""
    cells = _BY_COMMAS.findall("," + text) if "'" in text or '"' in text else text.split(",")
    return cells if len(cells) >= least else _BY_SPACES.findall(text)


def _unquoted(cell: str) -> str:
    text = cell.strip()
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t", "r": "\r"}.get(m[1], m[1]), text[1:-1]).strip()


def _row(line: int, text: str, zeros: list[str]) -> list[str]:
    """A sparse row, such as `{0 1.5, 3 a}`, leaves out the cells that hold 0 or the first declared value."""
    if text[0] + text[-1] == "{}":
        cells = zeros.copy()
        for index, *value in (pair.split(None, 1) for pair in _cells(text[1:-1], 1) if pair.strip()):
            if not (value and re.fullmatch(r"\d{1,5}", index) and int(index) < len(zeros)):
                raise InputError(f"Line {line:,} needs indices below {len(zeros):,}, each with a value.")
            cells[int(index)] = value[0]
    elif len(cells := _cells(text, len(zeros))) > len(zeros):
        cells = [cell for cell in cells if cell.strip()]  # Weka ignores spare commas
    if len(cells) != len(zeros):
        raise InputError(
            f"Line {line:,} ({quoted(text)}) has {counted(len(cells), 'cell')}, and the header declares "
            f"{len(zeros):,}. Complete or remove the line."
        )
    return list(map(_unquoted, cells)) if "'" in text or '"' in text else cells


def _blocks(lines: Iterator[tuple[int, str]], nominal: dict[str, list[str]]) -> Iterator[Block]:
    zeros = [values[0] if values else "0" for values in nominal.values()]
    while batch := list(islice(lines, BLOCK_CELLS // (len(zeros) + 256))):
        block = Block([], np.array([line for line, _ in batch]))
        for (name, values), *texts in zip(nominal.items(), *(_row(*r, zeros) for r in batch), strict=True):
            cells = pc.utf8_trim_whitespace(pa.array(texts, pa.string()))
            block.columns.append(pc.if_else(pc.is_in(cells, pa.array(_MISSING)), None, cells))
            if values and (row := pc.index(pc.is_in(cells, pa.array(values + _MISSING)), False).as_py()) >= 0:
                raise InputError(
                    f"Line {block.lines[row]:,} has {quoted(cells[row])} for {quoted(name)}, and the header "
                    f"declares only {listed(values)}. Correct the cell, or add it to the header."
                )
        yield block
