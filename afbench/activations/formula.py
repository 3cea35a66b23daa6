"""Activations typed as arithmetic, such as `x * tanh(exp(x))`. The text is parsed and interpreted, never run."""

import ast
import math
import operator
from collections.abc import Callable, Collection
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from afbench.activations import operators
from afbench.activations.base import Activation, learned, per_channel
from afbench.activations.miscellaneous import tanh_softplus
from afbench.errors import InputError, unknown

MAX_LENGTH = 1000
MAX_DEPTH = 40

Tree = Any
"""A number, a name, or a tuple of an operation's name and its arguments."""

NUMBERS = {"pi": math.pi, "e": math.e}
UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    # Stopping just short of fp32's overflow keeps the gradient of tanh(exp(x)) from being 0 × ∞.
    "exp": lambda x: x.clamp(max=88).exp(),
    "expm1": lambda x: operators.expm1(x.clamp(max=88)),
    "cosh": lambda x: x.clamp(-88, 88).cosh(),
    "sinh": lambda x: x.clamp(-88, 88).sinh(),
    "mish": lambda x: x * tanh_softplus(x),
    "tanh_softplus": tanh_softplus,
    "ln": torch.log,
    "log1p": operators.log1p,
    **{name: getattr(torch, name) for name in ("abs", "asinh", "atan", "cos", "erf", "log", "sign", "sin")},
    **{name: getattr(torch, name) for name in ("relu", "sigmoid", "sqrt", "tanh")},
    **{name: getattr(F, name) for name in ("gelu", "silu", "softsign")},
    "elu": operators.elu,
    "logsigmoid": operators.logsigmoid,
    "softplus": operators.softplus,
}
BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"min": torch.minimum, "max": torch.maximum}
ARGUMENTS = dict.fromkeys(UNARY, 1) | dict.fromkeys(BINARY, 2) | {"where": 3}

_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}
_COMPARISONS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_OPERATORS = {name: getattr(operator, name) for name in [*_ARITHMETIC.values(), *_COMPARISONS.values(), "neg"]}
_TYPESET = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "\n": " ", "\r": " ", "\xa0": " "})


def parse(text: str, constants: Collection[str]) -> tuple[Tree, str]:
    """The formula's tree, and its text in a standard spelling."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"the formula is longer than the limit of {MAX_LENGTH:,} characters")
    try:
        body = ast.parse(text.translate(_TYPESET).strip(), mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        hint = " In a YAML list, put a formula with a comma in quotes." if text.count("(") != text.count(")") else ""
        raise InputError(f"cannot read the formula '{text}'. Write products with *.{hint}") from None
    tree = _convert(body, constants, 0)
    names = {node.id for node in ast.walk(body) if isinstance(node, ast.Name)}
    if unused := {"x", *constants} - names:
        raise InputError(f"the formula '{text}' does not use {min(unused)}")
    return tree, ast.unparse(body)


def _convert(node: ast.expr, constants: Collection[str], depth: int, condition: bool = False) -> Tree:
    if depth > MAX_DEPTH:
        raise InputError(f"the formula is nested deeper than the limit of {MAX_DEPTH} operations")

    def each(*nodes: ast.expr) -> list[Tree]:
        return [_convert(child, constants, depth + 1) for child in nodes]

    match node:
        case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
            comparison = (_COMPARISONS[type(op)], *each(left, right))
            return comparison if condition else ("where", comparison, 1.0, 0.0)
        case _ if condition:
            raise InputError(f"'{ast.unparse(node)}' should be a comparison, such as x > 0")
        case ast.Constant(int() | float() as value) if not isinstance(value, bool) and abs(value) < 1e38:
            node.value = float(value)  # so that 2 and 2.0 are spelled alike
            return node.value
        case ast.Name(name) if name == "x" or name in constants:
            return name
        case ast.Name(name) if name in NUMBERS:
            return NUMBERS[name]
        case ast.Name(name):
            raise InputError(f"'{name}' has no value. Give it one beside the formula: {{formula: ..., {name}: 1}}")
        case ast.UnaryOp(ast.UAdd(), operand):
            return each(operand)[0]
        case ast.UnaryOp(ast.USub(), operand):
            return ("neg", *each(operand))
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
            return (_ARITHMETIC[type(op)], *each(left, right))
        case ast.IfExp(test, body, otherwise) | ast.Call(ast.Name("where"), [test, body, otherwise], []):
            return ("where", _convert(test, constants, depth + 1, condition=True), *each(body, otherwise))
        case ast.Call(ast.Name(name), arguments, []):
            if name not in ARGUMENTS:
                raise unknown("function", name, ARGUMENTS)
            if len(arguments) != ARGUMENTS[name]:
                raise InputError(f"{name} takes {ARGUMENTS[name]} argument(s), not {len(arguments)}")
            return _shortened((name, *each(*arguments)))
    raise InputError(f"a formula is arithmetic only, and '{ast.unparse(node)}' is not")


def _shortened(tree: Tree) -> Tree:
    """The same function in a form that is cheaper or does not overflow."""
    match tree:
        case ("log" | "ln", ("add", 1.0, inner) | ("add", inner, 1.0)):
            return _shortened(("log1p", inner))
        case ("log1p", ("exp", inner)):
            return ("softplus", inner)
        case ("tanh", ("softplus", inner)):
            return ("tanh_softplus", inner)
    return tree


def _evaluate(tree: Tree, values: dict[str, Any]) -> Any:
    if not isinstance(tree, tuple):
        return values[tree] if isinstance(tree, str) else tree
    name, *branches = tree

    def tensor(value: Any) -> Tensor:
        return value if isinstance(value, Tensor) else values["x"].new_full((), value)

    if name == "where":
        taken = tensor(_evaluate(branches[0], values)).bool()
        sides = _evaluate(branches[1], _shielded(values, taken)), _evaluate(branches[2], _shielded(values, ~taken))
        return torch.where(taken, tensor(sides[0]), tensor(sides[1]))
    arguments = [_evaluate(branch, values) for branch in branches]
    if name in _OPERATORS:
        return _OPERATORS[name](*arguments)
    return UNARY[name](tensor(arguments[0])) if name in UNARY else BINARY[name](*map(tensor, arguments))


def _shielded(values: dict[str, Any], taken: Tensor) -> dict[str, Any]:
    """Cut the gradient where a branch is not taken, since it may be NaN there."""
    return {name: torch.where(taken, v, v.detach()) if isinstance(v, Tensor) else v for name, v in values.items()}


class Formula(Activation):
    def __init__(self, tree: Tree, constants: dict[str, float], learn: Collection[str], widths: dict[str, int]) -> None:
        """`widths` has the channel count for each learned constant that every channel has its own of."""
        super().__init__()
        self.tree, self.elementwise = tree, not widths
        self.fixed = {name: value for name, value in constants.items() if name not in learn}
        self.names = list(learn)
        starts = ([constants[name]] * widths[name] if name in widths else constants[name] for name in learn)
        self.values = nn.ParameterList(map(learned, starts))

    def formula(self, x: Tensor) -> Tensor:
        values = [per_channel(value, x) if value.ndim else value for value in self.values]
        return _evaluate(self.tree, {"x": x, **self.fixed, **dict(zip(self.names, values, strict=True))})
