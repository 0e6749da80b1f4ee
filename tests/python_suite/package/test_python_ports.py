"""A fuzzer for the ports that a Python plugin declares. It runs for MANYCORE_FUZZ_SECONDS, or else
for a fixed number of cases."""

import ast
import collections
import contextlib
import importlib
import itertools
import math
import os
import random
import re
import time

import pytest

INPUTS = {"x": "f32[n]", "rows": "f32[m,c]", "image": "u8[h,w,3]"}
PARAMS = {"k": int, "gain": float}
SCRAPS = [*"[](),|+-*/. \n\0\\'\"#:=<~_", "//", "**", "f32", "n", "0", "1e3", "9" * 400, "é", "if"]


@pytest.fixture
def ports(mc):
    return importlib.import_module("manycore._ports")


def seeded_cases():
    seconds = os.environ.get("MANYCORE_FUZZ_SECONDS")
    deadline, dice = time.monotonic() + float(seconds or 0), random.Random(1)
    for case in itertools.count():
        if case >= 3000 and time.monotonic() > deadline:
            print(case, "cases")
            return
        yield dice


def size(dice, depth=3):
    if not depth or dice.random() < 0.3:
        return dice.choice([*"nmchwk1237", "gain"])
    return f"({size(dice, depth - 1)}{dice.choice([*'+-*/', '//'])}{size(dice, depth - 1)})"


def declaration(dice):
    return f"f32[{','.join(size(dice) for _ in range(dice.randint(1, 3)))}]"


def describe(ports, text, inputs=INPUTS):
    sizes = ports.Sizes([ports.Port(*each) for each in inputs.items()], PARAMS)
    return sizes.describe(ports.Port("y", text))


def spoil(dice, text):
    for _ in range(dice.randint(1, 4)):
        at = dice.randrange(len(text) + 1)
        scrap = dice.choice(SCRAPS) * dice.choice([0, 1, 1, 1, 1, 300])
        scrap = dice.choice([scrap] * 30 + ["n+" * 3000, "9*" * 350])
        text = text[:at] + scrap + text[at + dice.randrange(2) :]
    return text


def test_any_text_is_taken_or_refused_by_name(mc, ports):
    refusals = collections.Counter()
    for dice in seeded_cases():
        output, given = declaration(dice), dict(INPUTS)
        if dice.random() < 0.8:
            output = spoil(dice, output)
        else:
            given["x"] = spoil(dice, given["x"])
        try:
            describe(ports, output, given)
        except mc.InvalidError as error:
            refusals[str(error)[:4]] += 1
    assert set(refusals) == {"x = ", "y = "}


def is_sensible(text, values):
    """No part of a size is negative, no divisor is under 1, and `//` has whole numbers."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.BinOp):
            left, right = (eval(ast.unparse(side), {}, values) for side in (node.left, node.right))
            if isinstance(node.op, ast.Div | ast.FloorDiv) and right < 1:
                return False
            if isinstance(node.op, ast.FloorDiv) and (left % 1 or right % 1):
                return False
            if isinstance(node.op, ast.Sub) and left < right:
                return False
    return True


def test_an_output_has_room_for_its_declared_shape(mc, ports):
    checked = 0
    for dice in seeded_cases():
        text = declaration(dice)
        n, m, c, h, w, k = (dice.choice([1, 2, 3, 7, 100, 1001]) for _ in range(6))
        params = {"k": k, "gain": dice.choice([0.25, 1.5, 10.0])}
        values = {"n": n, "m": m, "c": c, "h": h, "w": w, **params}
        known = {"x": n, "rows": m * c, "rows_width": c, "image": h * w * 3, **params}
        with contextlib.suppress(mc.InvalidError, ZeroDivisionError):
            formula = re.sub(r"\.width", "_width", describe(ports, text)["max_length"])
            if is_sensible(text[3:], values):
                room = eval(formula, {"floor": math.floor}, known)
                needed = math.prod(map(math.ceil, eval(text[3:], {}, values)))
                assert math.ceil(room * (1 + 1e-12)) >= needed, (text, values, formula)
                checked += 1
    assert checked > 1000
