"""Ports as a Python plugin declares them, "f32[n,3]", and the size formulas that follow."""

from __future__ import annotations

import ast
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from ._arrays import TYPE_NAMES
from ._errors import InvalidError

TYPE_CODES = {name: code for code, name in TYPE_NAMES.items()}
RANK_MAX = 8
SHAPE_TEXT_MAX = 200
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "/"}

Shape: TypeAlias = tuple[int, ...]
# At most this formula, times these sizes, of which formulas know only a product.
Bound: TypeAlias = tuple[str, Counter[str]]


def show(shape: Sequence[object]) -> str:
    return f"[{','.join(map(str, shape))}]"


class Port:
    """`dims` is None for any shape. Each is a number, a name, or a sum or product of those."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        found = re.fullmatch(r"([\w| ]+?) *(\[.*\])?", text.strip()) if type(text) is str else None
        if not found:
            raise self.refuse('write a type and a shape, as in "f32[n,3]"')
        names = [each.strip() for each in found[1].split("|")]
        if strays := [each for each in names if each not in TYPE_CODES]:
            raise self.refuse(f"{strays[0]} is no type; use one of {', '.join(TYPE_CODES)}")
        self.codes = sorted({TYPE_CODES[each] for each in names})
        self.dims = self._parse(found[2]) if found[2] else None
        # As in JSON: -1 where it is free.
        self.sizes = None if self.dims is None else tuple(map(self._size, self.dims))
        self.is_fixed = self.sizes is not None and -1 not in self.sizes
        self.symbols = [
            (axis, dim.id) for axis, dim in enumerate(self.dims or ()) if isinstance(dim, ast.Name)
        ]
        self._code = compile(found[2] or "[]", name, "eval")

    def refuse(self, cure: str) -> InvalidError:
        return InvalidError(f"{self.name} = {self.text!r}: {cure}")

    def _parse(self, text: str) -> list[ast.expr]:
        if len(text) > SHAPE_TEXT_MAX:
            raise self.refuse(f"a shape has up to {SHAPE_TEXT_MAX} characters")
        try:
            tree = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError):
            tree = ast.Constant(None)
        if not isinstance(tree, ast.List) or len(tree.elts) > RANK_MAX:
            raise self.refuse(f"a shape is up to {RANK_MAX} sizes, with commas between them")
        return tree.elts

    def _size(self, dim: ast.expr) -> int:
        allowed = (ast.Constant, ast.Name, ast.Load, ast.BinOp, *_OPERATORS)
        for node in ast.walk(dim):
            is_odd = isinstance(node, ast.Constant) and type(node.value) is not int
            if is_odd or not isinstance(node, allowed):
                raise self.refuse("a size holds whole numbers, names and + - * / //; n is any size")
        if any(isinstance(node, ast.Name) for node in ast.walk(dim)):
            return -1
        try:
            size = math.ceil(eval(ast.unparse(dim)))
        except ZeroDivisionError:
            size = 0
        if not 0 < size < 2**48:
            raise self.refuse(f"{ast.unparse(dim)} is no size; use 1 or more")
        return int(size)

    def evaluate(self, values: Mapping[str, object]) -> Shape:
        return tuple(max(math.ceil(size), 0) for size in eval(self._code, {}, values))


class Sizes:
    """What the daemon's formulas can tell of each name, from the inputs and the parameters.

    They know an input's length and its last dimension. That gives every name of an input with at
    most one other free size. Of more, as in "u8[h,w,3]", it gives only the product.
    """

    def __init__(self, inputs: Sequence[Port], params: Mapping[str, type]) -> None:
        self.inputs, self.params = inputs, params
        self.known = {name: name for name, kind in params.items() if kind is not str}
        self.products: list[Bound] = []
        for port in inputs:
            if port.dims is not None:
                self._learn(port, port.dims, port.sizes or ())

    def _learn(self, port: Port, dims: Sequence[ast.expr], sizes: Shape) -> None:
        names = [name for _, name in port.symbols]
        if len(names) != sizes.count(-1):
            raise port.refuse("each size of an input is a number or a name")
        product = f"{port.name}/{math.prod(size for size in sizes if size > 0)}"
        if len(names) > 1 and isinstance(dims[-1], ast.Name):
            width = f"max({port.name}.width,1)"
            self.known.setdefault(names.pop(), width)
            product += f"/{width}"
        if len(names) == 1:
            self.known.setdefault(names[0], f"({product})")
        elif names:
            self.products.append((f"({product})", Counter(names)))

    def _bound(self, port: Port, node: ast.expr) -> Bound:
        if isinstance(node, ast.Name):
            if node.id in self.known:
                return self.known[node.id], Counter()
            if not any(node.id in names for _, names in self.products):
                raise port.refuse(f"{node.id} is no size of an input, and no parameter's number")
            return "1", Counter([node.id])
        if not isinstance(node, ast.BinOp):
            return ast.unparse(node), Counter()
        (left, its), (right, others) = self._bound(port, node.left), self._bound(port, node.right)
        sign = _OPERATORS[type(node.op)]
        # What is taken away, or divided by, must be exact; without it the bound still holds.
        if (sign == "-" and its) or (sign in "-/" and not self._is_known(node.right)):
            return left, its
        rounds = "floor" if isinstance(node.op, ast.FloorDiv) and not its else ""
        return f"{rounds}({left}{sign}{right})", its + others if sign == "*" else its | others

    def _is_known(self, dim: ast.expr) -> bool:
        return all(node.id in self.known for node in ast.walk(dim) if isinstance(node, ast.Name))

    def _is_whole(self, dim: ast.expr) -> bool:
        return not any(
            isinstance(node, ast.Div)
            or (isinstance(node, ast.Name) and self.params.get(node.id) is float)
            for node in ast.walk(dim)
        )

    def length(self, port: Port) -> str:
        """A formula that is no less than the port's elements."""
        if port.dims is None:
            if not self.inputs:
                raise port.refuse("with no input to take its size from, it needs a shape")
            return self.inputs[0].name
        factors, unknown = ["1"], Counter[str]()
        for dim, size in zip(port.dims, port.sizes or (), strict=True):
            formula, names = (str(size), Counter[str]()) if size > 0 else self._bound(port, dim)
            factors.append(formula if size > 0 or self._is_whole(dim) else f"({formula}+1)")
            unknown += names
        for formula, names in self.products:
            while unknown & names:
                factors.append(formula)
                unknown -= names
        return "*".join(factors[1:] or factors)

    def like(self, port: Port) -> int:
        """The input whose shape an output keeps while it keeps its length, or -1."""
        if port.dims is None:
            return 0
        for index, other in enumerate(self.inputs):
            if port.sizes == other.sizes == (-1,) and port.symbols == other.symbols:
                return index
        return -1

    def _exactly(self, port: Port, first: int) -> str | None:
        """A formula for the product of its dimensions from that one on, if there is one."""
        if not port.dims or not port.sizes or len(port.dims) < 2:
            return None
        factors = []
        for dim, size in zip(port.dims[first:], port.sizes[first:], strict=True):
            if size < 0 and not (self._is_known(dim) and self._is_whole(dim)):
                return None
            factors.append(str(size) if size > 0 else self._bound(port, dim)[0])
        return "*".join(factors)

    def describe(self, port: Port) -> dict[str, object]:
        """An output's room, and what the steps after it are sized by."""
        length, like = self.length(port), self.like(port)
        model = self.inputs[like].name if like >= 0 else None
        first = self.inputs[0].symbols[:1] if self.inputs else []
        return {
            "max_length": length,
            "width": f"{model}.width" if model else self._exactly(port, -1),
            "channels": f"{model}.channels" if model else self._exactly(port, 1),
            "like": like,
            "keeps_rate": any(axis == 0 for axis, _ in first) and port.symbols[:1] == first,
        }
