"""Sparse Jacobians and Hessians from a few products. shm/derive does the work."""

from __future__ import annotations

import os
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import CODES, Array, as_array, convert
from ._client import Client, Path
from ._color import gather, run
from ._errors import InvalidError
from ._flow import as_text
from ._graphs import Graph, SparseMatrix, from_dense, from_matrix, read_file

_TYPES = [np.dtype(name) for name in ("f4", "f8", "c8", "c16")]


def _int32(data: bytes) -> NDArray[np.int32]:
    return np.frombuffer(data, np.int32)


def _seeds(colors: Array, count: int) -> NDArray[np.float64]:
    seeds, members = np.zeros((len(colors), count)), np.flatnonzero(colors >= 0)
    seeds[members, colors[members]] = 1
    return seeds


class Derivative:
    """The seeds for a pattern, and the way back from their products. It can be pickled."""

    shape: tuple[int, int]
    colors: NDArray[np.int32]
    """For each row of `seeds`, the column that has its 1, or -1 if there is none."""
    row_colors: NDArray[np.int32]
    """The same for `row_seeds`."""
    count: int
    """Of all seeds: the products that it takes."""

    def __init__(
        self, graph: Graph, is_hessian: bool, client: Client | None, keywords: dict[str, Any]
    ) -> None:
        def color(offsets: bytes, indices: bytes, columns: int, partial: str, kind: str) -> Array:
            part = Graph(_int32(offsets), _int32(indices), columns)
            return run(client, part, keywords | {"partial": partial, "kind": kind})

        for key in keywords.keys() & {"preset", "columns", "ghosts"}:
            raise InvalidError(f"{key} is for color(); a derivative takes only its pattern")
        words = {key: as_text(keywords[key], key) for key in ("partial", "kind") if key in keywords}
        rows = len(graph.offsets) - 1
        self.shape = rows, rows if graph.columns is None else graph.columns
        offsets = np.ascontiguousarray(graph.offsets, np.int64)
        indices = convert(as_array(graph.neighbors), [np.dtype(np.int32)])
        if indices is None or not 0 <= max(self.shape) < 2**31 - 1:
            raise InvalidError(f"a pattern of shape {self.shape} has more than 2**31 - 2 a side")
        partial, kind = words.get("partial"), words.get("kind")
        pattern, colors, self._counts, self._recovery = _native.derive(
            offsets, indices, self.shape[1], is_hessian, partial, kind, color
        )
        self._offsets, self._indices = map(_int32, pattern)
        self._first = int(partial == "rows")
        self.colors, self.row_colors = _int32(colors[self._first]), _int32(colors[1])
        self.count = sum(self._counts)

    @cached_property
    def seeds(self) -> NDArray[np.float64]:
        """Columns of 0 and 1 to multiply the matrix by; with partial="rows", its transpose."""
        return self.row_seeds if self._first else _seeds(self.colors, self._counts[0])

    @cached_property
    def row_seeds(self) -> NDArray[np.float64]:
        """Columns to multiply the transpose by. There are none unless `partial` asks for them."""
        return _seeds(self.row_colors, self._counts[1])

    def _check(self, value: Any, side: int) -> Array:
        shape = self.shape[side], self._counts[side]
        if value is None and shape[1] == 0:
            return np.empty(shape, np.float32)
        array = as_array(value.toarray() if isinstance(value, SparseMatrix) else value)  # type: ignore[attr-defined]
        if array.shape == shape[:1] and shape[1] == 1:
            array = array[:, None]
        if array.shape != shape or array.dtype.kind not in "biufc":
            product = ("matrix @ seeds", "matrix.T @ row_seeds")[side]
            found = "nothing" if value is None else f"{array.dtype} of shape {array.shape}"
            raise InvalidError(f"give {product}, numbers of shape {shape}; this is {found}")
        return array if array.dtype.kind in "fc" else array.astype(np.float64)

    def values(self, products: Any = None, row_products: Any = None) -> Array:
        """As recover(), but only the entries: row by row, and in each by rising column."""
        if self._first and row_products is None:
            products, row_products = None, products
        sides = [self._check(products, 0), self._check(row_products, 1)]
        wanted = np.result_type(*sides)
        fallback = _TYPES[3 if wanted.kind == "c" else 1]
        dtype = next((each for each in _TYPES if np.can_cast(wanted, each)), fallback)
        values = np.empty(len(self._indices), dtype)
        forward, reverse = (side.astype(dtype, copy=False) for side in sides)
        _native.recover(*self._recovery, CODES[dtype], forward, reverse, values)
        return values

    def recover(self, products: Any = None, row_products: Any = None) -> Any:
        """The matrix, as a scipy.sparse.csr_array, from `matrix @ seeds`.

        With partial="rows" give `matrix.T @ seeds`, and with "both" add `matrix.T @ row_seeds`.
        """
        from scipy.sparse import csr_array  # type: ignore[import-untyped]

        values = self.values(products, row_products)
        return csr_array((values, self._indices.copy(), self._offsets.copy()), self.shape)

    def __repr__(self) -> str:
        return f"<Derivative {self.shape}: {len(self._indices)} entries, {self.count} seeds>"


def _check_numbering(graph: Graph, path: Path) -> Graph:
    """An edge list's vertices are only those that it names, so empty rows would shift the rest."""
    names = graph.names or []
    first = int(bool(names) and names[0] != "0")
    for number, name in enumerate(names, first):
        if name != str(number):
            raise InvalidError(
                f"{os.fspath(path)} has {name!r} where row {number} would be; give a sparse matrix "
                "with its shape, or read_graph(path, rectangular=True) and go by its names"
            )
    return graph


def _pattern(pattern: Any, keywords: dict[str, Any]) -> Graph:
    """With sorted rows and no repeats, where it comes from a matrix or a file."""
    if isinstance(pattern, (str, os.PathLike)):
        words = [keywords.pop(key, None) for key in ("format", "header", "fields")]
        return _check_numbering(read_file(pattern, words, None, True, True), pattern)
    if isinstance(pattern, Graph):
        if pattern._source:
            raise InvalidError("this Graph has lost its diagonal; read it with rectangular=True")
        return pattern
    if isinstance(pattern, SparseMatrix):
        # Among values, a zero in a BSR block may be padding. In a pattern it may be an entry.
        is_blocked = getattr(pattern, "format", None) == "bsr"
        if is_blocked or not getattr(pattern, "has_canonical_format", True):
            pattern = pattern.tocsr(copy=True)  # type: ignore[call-arg]
            pattern.sum_duplicates()
        return from_matrix(pattern)
    array = as_array(pattern)
    if array.ndim != 2 or array.dtype.kind not in "biufc":
        raise InvalidError(
            "give a pattern as a SciPy sparse matrix, a dense one or a path; this is "
            f"{array.dtype} of shape {array.shape}"
        )
    return from_dense(array)


def jacobian(
    pattern: SparseMatrix | Graph | Path | ArrayLike,
    /,
    *,
    client: Client | None = None,
    **keywords: Any,
) -> Derivative:
    """Seeds for a Jacobian with this pattern, so that `recover(jacobian @ seeds)` gives it back.

    `partial` is "columns" for finite differences and forward mode, "rows" for reverse mode, or
    "both" for a matrix with dense rows and columns. Other keywords are those of color().
    """
    keywords = gather(keywords)
    return Derivative(_pattern(pattern, keywords), False, client, keywords)


def hessian(
    pattern: SparseMatrix | Graph | Path | ArrayLike,
    /,
    *,
    client: Client | None = None,
    **keywords: Any,
) -> Derivative:
    """Seeds for a symmetric matrix, so that `recover(hessian @ seeds)` gives all of it back.

    The pattern may be one triangle. With kind="star" each entry is read off a product. "acyclic"
    finds entries by substitution, and mostly takes fewer seeds. Other keywords are those of
    color().
    """
    keywords = gather(keywords)
    return Derivative(_pattern(pattern, keywords), True, client, keywords)
