"""The circuits that are encoders without any SDK: qknn's own, and OpenQASM 3."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from qknn_core.circuit import Circuit
from qknn_core.circuit.imported import Draft
from qknn_core.errors import InputError
from qknn_core.interfaces.imported import NamedParameterEncoder
from qknn_core.messages import printable

QASM_FILE = re.compile(r"(?is)(.*?\.qasm3?)(?::(.*))?")
"""An encoder given as a file's name, with any options."""
MAX_QASM_BYTES = 2**20


@dataclass
class CircuitEncoder(NamedParameterEncoder):
    """A `Circuit` whose slots read the features. `weights` lists any columns that are trained instead."""

    name = "circuit"
    template: Circuit

    def validate(self) -> None:
        source = self.template
        plain = isinstance(source, Circuit) and not source.noisy and len(source.measured) == source.n_qubits
        self.require(plain, "template", "a Circuit of gates alone that measures every qubit")

    def read(self, n_features: int | None) -> Draft:
        names = [str(column) for column in range(self.template.n_columns)]
        draft = Draft(parameters=names, order=self.template.measured)
        for name in names:  # so that column c is step c
            draft.tape.parameter(name)
        draft.add(self.template.gates)
        return draft


@dataclass
class QasmEncoder(NamedParameterEncoder):
    """An OpenQASM 3 program, or the path of one. Its inputs take the features in the order declared."""

    name = "qasm"
    program: str | os.PathLike[str]

    def validate(self) -> None:
        self.require(isinstance(self.program, str | os.PathLike), "program", "OpenQASM 3, or a file's path")

    def read(self, n_features: int | None) -> Draft:
        from qknn_core.circuit.qasm_reader import read_qasm

        source = self.program
        return read_qasm(source if isinstance(source, str) and ";" in source else text_of(source))


def text_of(path: str | os.PathLike[str]) -> str:
    """An OpenQASM file's text, as any editor saves it."""
    shown = printable(os.fspath(path))
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_QASM_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the OpenQASM file {shown}: {error.strerror}.") from error
    if len(content) > MAX_QASM_BYTES:
        raise InputError(f"{shown} is past the limit of {MAX_QASM_BYTES:,} bytes. Shorten it with for loops.")
    wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    if ";" not in (text := content.decode("utf-16" if wide else "utf-8-sig", errors="replace")):
        raise InputError(f"{shown} holds no OpenQASM statement.")
    return text
