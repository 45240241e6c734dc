"""Reads a signature. docs/new-operators.md has the grammar."""

import ast
import re

from backcheck._check.expression import Expression, SignatureError
from backcheck._check.formats import FORMATS
from backcheck._check.signature import Interval, Signature, Tensor

_TYPES = {name: name for name in (*FORMATS, "int32", "int64", "bool")}
_TYPES |= {"int": "int64", "index": "int64"}
_WORDS = ("nograd", "optional", "sorted", "unique", "offsets", "csr", "coo")
_RESERVED = ("dtype", "format_version", "inf", "true", "false")

_TENSOR = re.compile(r"(?P<words>[\w ]*?)\[(?P<axes>[^\[\]]*)\](?P<rest>.*)")
_VALUES = re.compile(r"(?:in ?(?P<interval>[\[(].*[\])]))? ?(?:or (?P<special>.+))?")
_NUMBER = re.compile(r"(?P<type>int|float) ?(?:in ?(?P<interval>.+))?")


def parse(text: str) -> Signature:
    if not isinstance(text, str):
        raise TypeError(f'signature: expected text such as "x: [B, D], w: [D]", got {text!r}')
    signature = Signature(re.sub(r",?\s*\n\s*", ", ", text.strip()).replace(", ->", " ->"))
    inputs, arrow, outputs = re.sub(r"\bwhere\b(?! *:)", ",", text).partition("->")
    for item in _split(inputs):
        _read_input(item, signature)
    outputs = re.sub(r"^\s*\(([^()]*\])\s*\)", r"\1", outputs)
    for item in _split(outputs):
        name, colon, description = (part.strip() for part in item.rpartition(":"))
        if colon or item.startswith(("[", "nograd ")):
            signature.outputs.append(_read_tensor(item, name, description, is_output=True))
        else:
            signature.constraints.append(_read_constraint(item))
    if not signature.tensors:
        raise SignatureError(signature.text, "expected a tensor, such as `x: [B, D]`")
    if arrow and not signature.outputs:
        raise SignatureError(signature.text, "expected an output after `->`, such as `out: [B]`")
    _resolve_names(signature)
    signature.constraints += [Expression(rule) for t in signature.tensors for rule in _implied(t)]
    return signature


def _split(text: str) -> list[str]:
    """At commas, semicolons and line ends outside brackets. `[0, N)` counts as a pair."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if depth < 0:
            break
        if depth == 0 and character in ",;\n":
            items.append("")
        else:
            items[-1] += character
    if depth != 0:
        raise SignatureError(items[-1].strip(), "its brackets do not pair up")
    return [" ".join(item.split()) for item in items if item.strip()]


def _read_input(item: str, signature: Signature) -> None:
    declared = re.fullmatch(r"([^\W\d]\w*) ?(:|=(?!=)) ?(.*)", item)
    if not declared:
        signature.constraints.append(_read_constraint(item))
        return
    name, mark, description = declared.groups()
    if name in signature.arguments or name in _RESERVED:
        raise SignatureError(item, f"the name {name} is taken; choose another")
    signature.arguments.append(name)
    description = re.sub(r"^(\w+ )?in ?(?=\{)|^(int|float|str|bool) ?= ?", "", description)
    if mark == "=" or declared[3] != description or description.startswith("{"):
        members = _split(description[1:-1]) if description.startswith("{") else [description]
        if not members:
            raise SignatureError(item, "expected at least one value")
        signature.choices[name] = [Expression(member) for member in members]
    elif description == "bool":
        signature.choices[name] = [Expression("False"), Expression("True")]
    elif number := _NUMBER.fullmatch(description):
        _read_number(item, name, number, signature)
    else:
        signature.tensors.append(_read_tensor(item, name, description, is_output=False))


def _read_number(item: str, name: str, number: re.Match[str], signature: Signature) -> None:
    interval = _read_interval(item, number["interval"]) if number["interval"] else None
    if number["type"] == "int":
        signature.sizes.append(name)
        if interval:
            signature.constraints.append(Expression(interval.holding(name)))
            signature.may_be_empty.add(name)
    elif interval and not re.search(r"\binf\b", number["interval"]):
        signature.reals[name] = interval
    else:
        raise SignatureError(item, f"give it a finite range, as in `{name}: float in [0.5, 2]`")


def _read_constraint(item: str) -> Expression:
    half_open = re.fullmatch(r"(\w+) in ?(\[[^\[\]]*\)|\([^\[\]]*\])", item)
    constraint = Expression(
        _read_interval(item, half_open[2]).holding(half_open[1]) if half_open else item
    )
    if not isinstance(constraint.tree, ast.Compare | ast.BoolOp | ast.UnaryOp):
        problem = "expected an argument such as `x: [B, D]`, or a constraint such as `D % 2 == 0`"
        raise SignatureError(item, problem)
    return constraint


def _read_interval(item: str, text: str) -> Interval:
    ends = _split(text[1:-1]) if text[0] in "[(" and text[-1] in "])" else []
    if len(ends) != 2:
        raise SignatureError(item, "expected a range such as [0, N) or (0, 1]")
    return Interval(Expression(ends[0]), Expression(ends[1]), text[0] == "(", text[-1] == ")")


def _read_tensor(item: str, name: str, description: str, *, is_output: bool) -> Tensor:
    parts = _TENSOR.fullmatch(description)
    if not parts:
        raise SignatureError(
            item,
            "expected a shape such as [B, D], or for an attribute `bool`, `int in [1, 8]`, "
            "`float in [0, 1]` or a set such as {1e-5, 1e-6}",
        )
    values = _VALUES.fullmatch(parts["rest"].strip())
    if not values:
        raise SignatureError(item, "after the shape, expected a comma, `in [0, N)` or `or -100`")
    words = set(parts["words"].split()) - {"float"}
    if unknown := words - {*_TYPES, *_WORDS}:
        known = ", ".join((*_TYPES, *_WORDS))
        raise SignatureError(item, f"`{min(unknown)}` is unknown; before a shape may stand {known}")
    types = [_TYPES[word] for word in words if word in _TYPES]
    if len(types) > 1:
        raise SignatureError(item, "expected one type")
    tensor = Tensor(
        name,
        tuple(_read_axis(item, axis) for axis in _split(parts["axes"])),
        types[0] if types else "int64" if "offsets" in words else None,
        frozenset(words - set(_TYPES)),
        _read_interval(item, values["interval"]) if values["interval"] else None,
        Expression(values["special"]) if values["special"] else None,
    )
    if not is_output and (problem := _why_invalid(tensor)):
        raise SignatureError(item, problem)
    return tensor


def _read_axis(item: str, text: str) -> Expression:
    if "..." in text or text.startswith("*"):
        raise SignatureError(item, "name each axis, as in [B, N, D]; check each rank on its own")
    return Expression(text)


def _why_invalid(tensor: Tensor) -> str | None:
    is_index = tensor.dtype in ("int32", "int64")
    interval = tensor.interval
    if is_index and not (interval and "inf" not in interval.low.text + interval.high.text):
        return f"give the integers a finite range, as in `{tensor.name}: int64[B] in [0, N)`"
    if tensor.is_sparse and not (tensor.is_float and len(tensor.axes) == 2):
        return "a sparse argument is a matrix of floats, as in `a: csr[M, K]`"
    if "offsets" in tensor.words and not (is_index and len(tensor.axes) == 1):
        return "offsets are a list of integers, as in `starts: offsets[S + 1] in [0, N]`"
    if tensor.words & {"sorted", "unique"} and not (tensor.is_sparse or (is_index and tensor.axes)):
        return "`sorted` and `unique` are for lists of integers and for sparse arguments"
    return None


def _resolve_names(signature: Signature) -> None:
    tensors = [tensor.name for tensor in signature.tensors]
    axes = [axis for tensor in signature.tensors for axis in tensor.axes]
    attributes = set(signature.arguments) - set(tensors)
    signature.sizes += sorted({name for axis in axes for name in axis.names} - attributes)
    used = [*axes, *signature.constraints, *(e for c in signature.choices.values() for e in c)]
    used += [axis for output in signature.outputs for axis in output.axes]
    for interval in (*signature.reals.values(), *(t.interval for t in signature.tensors)):
        used += [interval.low, interval.high] if interval else []
    # A size may also stand only in a range, or as an attribute's value: a number of segments.
    ranges = [t.interval.high for t in signature.tensors if t.interval]
    values = [c[0] for c in signature.choices.values() if len(c) == 1]
    hidden = {name for e in ranges + values for name in e.names if name[0].isupper()}
    signature.sizes += sorted(hidden - attributes - set(signature.sizes))
    for expression in used + [t.special for t in signature.tensors if t.special]:
        for name in sorted(expression.names):
            if name in tensors:
                raise SignatureError(
                    expression.text,
                    f"{name} is a tensor; give it a range instead, as in `{name}: [N] in (0, 1]`",
                )
            if name not in attributes and name not in signature.sizes:
                sizes = ", ".join(signature.sizes) or "none"
                problem = f"{name} is no size ({sizes}) and no attribute; put text in quotes"
                raise SignatureError(expression.text, problem)
    # Few kernels mean to take rows of no width, so those are tried only if 0 is named.
    widths = {n for t in signature.tensors if len(t.axes) > 1 for n in t.axes[-1].names}
    signature.may_be_empty |= set(signature.sizes) - widths - attributes
    for constraint in signature.constraints:
        if 0 in constraint.integers and len(constraint.names) == 1 and "%" not in constraint.text:
            signature.may_be_empty |= constraint.names


def _implied(tensor: Tensor) -> list[str]:
    """The constraints without which a tensor could not be drawn."""
    lengths = [f"({axis.text})" for axis in tensor.axes]
    rules = [
        f"{length} % 1 == 0 and {length} >= min(1, 1, {', '.join(sorted(axis.names)) or length})"
        f" and {length} >= 0"
        for length, axis in zip(lengths, tensor.axes, strict=True)
    ]
    if interval := tensor.interval:
        low, high = f"({interval.low.text})", f"({interval.high.text})"
        ends = interval.open_low + interval.open_high
        if tensor.is_float:
            return [*rules, f"{low} {'<' if ends else '<='} {high}"]
        if "offsets" in tensor.words:
            return [*rules, f"{low} <= {high} and {lengths[0]} > ({low} < {high})"]
        needed = lengths[-1] if "unique" in tensor.words else "1"
        rules.append(
            f"{high} - {low} + {1 - ends} >= {needed} or min(1, 1, {', '.join(lengths)}) == 0"
        )
    return rules
