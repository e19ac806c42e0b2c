"""Read the gates of an OpenQASM 3 program, whose inputs are its parameters."""

from __future__ import annotations

import io
import math
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from functools import lru_cache
from typing import Any

import openqasm3
from openqasm3 import ast
from openqasm3.parser import QASM3ParsingError

from qknn_core.circuit.foreign_gates import MAX_GATES, named, phase, power
from qknn_core.circuit.formulas import apply
from qknn_core.circuit.imported import MAX_QUBITS, Draft
from qknn_core.circuit.operations import Gate, controlled, inverse
from qknn_core.errors import InputError
from qknn_core.messages import counted, printable, quoted

Scope = ChainMap[str, Any]

_CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau, "euler": math.e, "ℇ": math.e}
_FUNCTIONS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "remainder", "**": "power"}
_LIBRARIES = ("stdgates.inc", "qelib1.inc")
_WITHOUT_EFFECT = (ast.QuantumBarrier, ast.DelayInstruction)


class _Qubit(int):
    """Kept apart from numbers, so that neither can pass for the other."""


def read_qasm(program: str) -> Draft:
    """Gate definitions, modifiers, constants and `for` loops are expanded. Mistakes name their line."""
    reader = _Reader()
    scope: Scope = ChainMap({}, dict(_CONSTANTS))
    for statement in _parsed(program).statements:
        try:
            for step in reader.gates(statement, scope):
                reader.draft.add([step])
        except (InputError, RecursionError) as error:
            reason = error if isinstance(error, InputError) else "It is nested too deeply."
            line = statement.span.start_line if statement.span else 1
            raise InputError(f"Line {line:,} of the OpenQASM program: {reason}") from None
    return reader.draft


@lru_cache(maxsize=4)
def _parsed(program: str) -> ast.Program:
    try:
        with redirect_stderr(io.StringIO()):  # the parser prints what it then raises
            return openqasm3.parse(program)
    except (QASM3ParsingError, RecursionError) as error:
        cause = (getattr(error.__cause__, "args", None) or [None])[0]
        token = getattr(cause, "offendingToken", None)
        where = f"line {token.line:,}, at {quoted(token.text)}" if token else printable(str(error)[:200])
        raise InputError(f"This is not valid OpenQASM 3: {where}.") from None


class _Reader:
    def __init__(self) -> None:
        self.inputs: list[str] = []
        self.draft = Draft(parameters=self.inputs)
        self.definitions: dict[str, tuple[ast.QuantumGateDefinition, Scope]] = {}
        self.n_qubits = self.work = 0
        self.touched: set[int] = set()

    def gates(self, statement: Any, scope: Scope) -> Iterator[Gate]:
        self._spend(1)
        match statement:
            case ast.QuantumGate() | ast.QuantumPhase():
                for qubits in self._broadcast(statement.qubits, scope):
                    self.touched.update(qubits)
                    steps = self._modified(statement, statement.modifiers, qubits, scope)
                    self._spend(len(steps))
                    yield from steps
            case ast.ForInLoop():
                self._spend(len(values := self._members(statement.set_declaration, scope)))
                for value in values:
                    yield from self._block(
                        statement.block, scope.new_child({statement.identifier.name: value})
                    )
            case ast.Box():
                yield from self._block(statement.body, scope.new_child())
            case ast.QuantumGateDefinition():
                self.definitions[statement.name.name] = statement, scope
            case ast.QubitDeclaration():
                size = 1 if statement.size is None else self._size(statement.size, scope)
                register = [_Qubit(self.n_qubits + place) for place in range(size)]
                scope[statement.qubit.name] = register if statement.size else register[0]
                self.n_qubits += size
            case ast.IODeclaration(io_identifier=ast.IOKeyword.input):
                scope[statement.identifier.name] = self._input(statement, scope)
            case (
                ast.QuantumMeasurementStatement(measure=ast.QuantumMeasurement() as measured)
                | ast.ClassicalDeclaration(init_expression=ast.QuantumMeasurement() as measured)
            ):
                self.draft.measure(self._qubits(measured.qubit, scope))
            case ast.ClassicalDeclaration(type=ast.BitType()) | ast.IODeclaration():
                pass
            case ast.ConstantDeclaration() | ast.ClassicalDeclaration() if statement.init_expression:
                value = self._number(statement.init_expression, scope)
                whole = isinstance(statement.type, ast.IntType | ast.UintType)
                scope[statement.identifier.name] = self._whole(value) if whole else value * 1.0
            case ast.AliasStatement():
                scope[statement.target.name] = self._value(statement.value, scope)
            case ast.Include() if statement.filename not in _LIBRARIES:
                raise InputError(f"Only stdgates.inc can be included. Paste in {quoted(statement.filename)}.")
            case ast.QuantumReset() if self.touched.isdisjoint(self._qubits(statement.qubits, scope)):
                pass
            case ast.Pragma() if statement.command.startswith(("braket result", "braket verbatim")):
                pass
            case _ if not isinstance(statement, (ast.Include, *_WITHOUT_EFFECT)):
                raise InputError(f"An encoder is made of gates, so remove this {type(statement).__name__}.")

    def _spend(self, work: int) -> None:
        self.work += work
        if self.work > MAX_GATES:
            raise InputError(f"It expands past the limit of {MAX_GATES:,} steps.")

    def _block(self, statements: Sequence[Any], scope: Scope) -> Iterator[Gate]:
        for statement in statements:
            yield from self.gates(statement, scope)

    def _input(self, declaration: ast.IODeclaration, scope: Scope) -> Any:
        name, kind = declaration.identifier.name, declaration.type
        names = [name]
        if isinstance(kind, ast.ArrayType) and len(kind.dimensions) == 1:
            names = [f"{name}[{place}]" for place in range(self._size(kind.dimensions[0], scope))]
            kind = kind.base_type
        if not isinstance(kind, ast.FloatType | ast.AngleType) or name in scope.maps[0]:
            raise InputError("An input needs a new name, and is a float, an angle or a flat array of them.")
        self.inputs += names
        formulas = [self.draft.tape.parameter(each) for each in names]
        return formulas[0] if names == [name] else formulas

    def _modified(self, call: Any, modifiers: Sequence[Any], qubits: list[int], scope: Scope) -> list[Gate]:
        if not modifiers:
            return self._call(call, qubits, scope)
        kind, given = modifiers[0].modifier.name, modifiers[0].argument
        if kind in ("inv", "pow"):
            inner = self._modified(call, modifiers[1:], qubits, scope)
            return inverse(inner) if kind == "inv" else power(inner, self._number(given, scope))
        count = 1 if given is None else self._size(given, scope)
        if count > len(qubits):
            raise InputError(f"{kind} needs {counted(count, 'control qubit')}.")
        inner = self._modified(call, modifiers[1:], qubits[count:], scope)
        return controlled(inner, qubits[:count], [kind == "ctrl"] * count)

    def _call(self, call: Any, qubits: list[int], scope: Scope) -> list[Gate]:
        if isinstance(call, ast.QuantumPhase):
            return [phase(self._number(call.argument, scope))]
        name, angles = call.name.name, [self._number(each, scope) * 1.0 for each in call.arguments]
        if name not in self.definitions:
            return named(name, angles, qubits)
        definition, outer = self.definitions[name]
        if (len(angles), len(qubits)) != (len(definition.arguments), len(definition.qubits)):
            wanted = counted(len(definition.arguments), "angle"), counted(len(definition.qubits), "qubit")
            raise InputError(f"Gate {quoted(name)} takes {' and '.join(wanted)}.")
        names = (each.name for each in (*definition.arguments, *definition.qubits))
        bound = dict(zip(names, [*angles, *map(_Qubit, qubits)], strict=True))
        return list(self._block(definition.body, outer.new_child(bound)))

    def _broadcast(self, operands: Sequence[Any], scope: Scope) -> list[list[int]]:
        """A gate on registers acts on each of their places in turn."""
        registers = [self._qubits(operand, scope) for operand in operands]
        if len(sizes := {len(register) for register in registers} - {1}) > 1:
            raise InputError("A gate's registers must have the same size.")
        return [[each[place % len(each)] for each in registers] for place in range(max(sizes, default=1))]

    def _qubits(self, operand: Any, scope: Scope) -> list[int]:
        value = self._value(operand, scope)
        qubits = value if isinstance(value, list) else [value]
        if not qubits or not all(isinstance(qubit, _Qubit) for qubit in qubits):
            raise InputError("A gate or a measurement needs qubits.")
        return [int(qubit) for qubit in qubits]

    def _value(self, node: Any, scope: Scope) -> Any:
        """A number, a formula, a qubit, or a list of formulas or qubits."""
        match node:
            case ast.IntegerLiteral() | ast.FloatLiteral():
                return node.value if abs(node.value) < 2**53 else float(str(node.value))
            case ast.Identifier(name=name) if name.startswith("$") and not self.n_qubits:
                return _Qubit(name[1:])
            case ast.Identifier(name=name):
                if name not in scope:
                    raise InputError(f"{quoted(name)} is not declared. A feature needs: input float name;")
                return scope[name]
            case (
                ast.IndexedIdentifier(name=whole, indices=[index])
                | ast.IndexExpression(collection=whole, index=index)
            ):
                return self._indexed(self._value(whole, scope), index, scope)
            case ast.UnaryExpression() if node.op.name == "-":
                return -self._number(node.expression, scope)
            case ast.BinaryExpression() if node.op.name in _FUNCTIONS:
                return _arithmetic(node.op.name, self._number(node.lhs, scope), self._number(node.rhs, scope))
            case ast.FunctionCall():
                return apply(node.name.name, *(self._number(each, scope) for each in node.arguments))
            case ast.Cast(type=ast.FloatType() | ast.AngleType()):
                return self._number(node.argument, scope) * 1.0
        raise InputError(f"An encoder cannot use this {type(node).__name__}.")

    def _indexed(self, items: Any, index: Any, scope: Scope) -> Any:
        (chosen, *further) = index if isinstance(index, list) else [index]
        if further or not isinstance(items, list):
            raise InputError("Only a register or a flat array takes an index.")
        several = isinstance(chosen, ast.RangeDefinition | ast.DiscreteSet)
        places = self._members(chosen, scope, len(items)) if several else [self._number(chosen, scope)]
        try:
            picked = [items[self._whole(place)] for place in places]
        except IndexError:
            raise InputError(f"An index is outside 0 to {len(items) - 1}.") from None
        return picked if several else picked[0]

    def _members(self, node: Any, scope: Scope, length: int = 0) -> Sequence[Any]:
        if isinstance(node, ast.DiscreteSet):
            return [self._number(each, scope) for each in node.values]
        if not isinstance(node, ast.RangeDefinition):
            raise InputError("A loop runs over a range such as [0:3], or a set such as {0, 2}.")
        start, end, step = (
            default if part is None else self._whole(self._number(part, scope))
            for part, default in ((node.start, 0), (node.end, length - 1), (node.step, 1))
        )
        if not step:
            raise InputError("A range cannot have the step 0.")
        start, end = (place + length if place < 0 else place for place in (start, end))
        return range(start, end + (1 if step > 0 else -1), step)

    def _number(self, node: Any, scope: Scope) -> Any:
        if isinstance(value := self._value(node, scope), list | _Qubit):
            raise InputError("A qubit or a whole array cannot stand for a number.")
        return value

    def _size(self, node: Any, scope: Scope) -> int:
        if not 1 <= (size := self._whole(self._number(node, scope))) <= MAX_QUBITS:
            raise InputError(f"A size must be from 1 to {MAX_QUBITS:,}, got {size}.")
        self._spend(size)
        return size

    @staticmethod
    def _whole(value: Any) -> int:
        if not isinstance(value, int):
            raise InputError("An index, a size or an integer must be a whole number that no input changes.")
        return value


def _arithmetic(symbol: str, left: Any, right: Any) -> Any:
    result = apply(_FUNCTIONS[symbol], left, right)
    if not (isinstance(left, int) and isinstance(right, int) and isinstance(result, float)):
        return result
    if symbol == "/" and not result.is_integer():
        raise InputError(
            f"Some tools round {left} / {right} down and others do not. Write {left}.0 / {right}."
        )
    return int(result) if result.is_integer() and abs(result) < 2**53 else result
