"""Turns a loop or a function into a list of steps, to which src/loops gives types once the loop is hot.

A step is (verb, line, the register that it writes, those that it reads, a detail). The names have the registers
from 0, and temporaries those below. A construct outside the subset is a step too, which refuses.

| Verb | Does |
|---|---|
| constant, move, tuple, list, slice, attribute, item | what it says |
| operate_for_mask | as operate, where only the low bits of an int go on to a `&` or a `%` |
| updated_attribute | reads an array that is to be updated in place, and so need not be stored again |
| operate, update | applies the operator that has this ufunc, "not" or "is", or its in-place form |
| call | calls its first register; the detail has the keywords of the last |
| store | (array, key, value), and after an update the item that was updated |
| unpack | gives a tuple of so many items |
| iterate, next | begin an inner `for`, and take its next item or else jump |
| turn, finish | begin a turn of the loop that is compiled, with its item; and leave that loop |
| jump, branch | go to a step, always or unless the register is true |
| give | returns |
| end | ends a statement, whose arrays may then be dropped |
"""

import ast
import marshal
from typing import Any, NamedTuple, cast

from .operations import OPERATORS

Loop = ast.For | ast.While
Function = ast.FunctionDef | ast.Lambda

_KEEP_LOW_BITS = ast.Add, ast.Sub, ast.Mult, ast.LShift, ast.BitOr, ast.BitXor
_WEIGHTS = {
    "slice": 30,
    "call": 10,
    "item": 6,
    "store": 6,
    "operate": 3,
    "operate_for_mask": 3,
    "update": 3,
    "next": 2,
    "turn": 2,
}
_TURNS = 10  # that an inner loop is taken to have
_CONSTRUCTS: dict[type, str] = {
    ast.JoinedStr: "an f-string",
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), "a comprehension"),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef), "a definition"),
    **dict.fromkeys((ast.Import, ast.ImportFrom), "an import"),
    **dict.fromkeys((ast.In, ast.NotIn), "`in`"),
    ast.Dict: "a dict",
    ast.Set: "a set",
    ast.Starred: "`*`",
    ast.NamedExpr: "`:=`",
    ast.Delete: "`del`",
    ast.AnnAssign: "an annotation",
    ast.Attribute: "a store into an attribute",
}


class Refusal(Exception):
    """Its arguments are a line, and the construct there."""


class Form(NamedTuple):
    data: bytes
    weight: int  # the interpreter's time for a turn, in tens of nanoseconds


class _Label:
    def __init__(self) -> None:
        self.jumps: list[list[Any]] = []
        self.place: int | None = None


def _refusal(node: Any, construct: str = "", kind: object = None) -> Refusal:
    of = type(kind or node)
    return Refusal(node.lineno, construct or _CONSTRUCTS.get(of) or f"`{of.__name__.lower()}`")


def _may_be_mask(node: ast.BinOp) -> bool:
    divisor = getattr(node.right, "value", None)
    is_no_power_of_two = isinstance(divisor, int) and divisor.bit_count() > 1
    return isinstance(node.op, ast.BitAnd) or (isinstance(node.op, ast.Mod) and not is_no_power_of_two)


class _Writer:
    """It leaves out what cannot be reached, so code that is far from the subset costs little."""

    def __init__(self, is_function: bool, may_annotate: bool) -> None:
        self.names: dict[str, int] = {}
        self.steps: list[list[Any]] = []
        self.weight = 0
        self.refusal: Refusal | None = None
        self.is_reached = True
        self.outer_names: set[str] = set()
        self._is_function, self._may_annotate = is_function, may_annotate
        self._temporaries = self._most_temporaries = self.line = 0
        self._loops: list[tuple[_Label, _Label | None]] = []  # where `continue` and `break` go

    def data(self, parameters: int = 0, first_keyword: int = 0, positionals: int = 0) -> bytes:
        registers = len(self.names) + self._most_temporaries
        return marshal.dumps((list(self.names), registers, parameters, first_keyword, positionals, self.steps))

    # ---- steps

    def temporary(self) -> int:
        self._temporaries += 1
        self._most_temporaries = max(self._most_temporaries, self._temporaries)
        return -self._temporaries

    def name(self, text: str) -> int:
        return self.names.setdefault(text, len(self.names))

    def emit(self, verb: str, *sources: int, to: int | None = None, detail: Any = None) -> None:
        if self.is_reached:
            self.steps.append([verb, self.line, to, sources, detail])
            self.weight += _WEIGHTS.get(verb, 0) * _TURNS ** min(max(len(self._loops) - 1, 0), 4)
            self.is_reached = verb not in ("jump", "give", "finish", "refuse")

    def compute(self, verb: str, *sources: int, detail: Any = None) -> int:
        self.emit(verb, *sources, to=(result := self.temporary()), detail=detail)
        return result

    def go(self, verb: str, label: _Label, *sources: int, to: int | None = None) -> None:
        if self.is_reached:
            self.emit(verb, *sources, to=to, detail=label.place)
            label.jumps.append(self.steps[-1])

    def place(self, label: _Label) -> None:
        label.place = len(self.steps)
        self.is_reached |= bool(label.jumps)
        for step in label.jumps:
            step[-1] = label.place

    def refuse(self, refusal: Refusal) -> None:
        if self.is_reached:
            self.refusal, self.line = refusal, refusal.args[0]
            self.emit("refuse", detail=refusal.args[1])

    # ---- expressions

    def value(self, node: ast.expr | None) -> int:
        """The register that has it."""
        if node is None:
            return self.compute("constant")
        verb, parts, detail = "", list[ast.expr | None](), cast(Any, None)
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) if name.startswith("__"):
                raise _refusal(node, "a name that starts with two underscores")
            case ast.Name():
                return self.name(node.id)
            case ast.Constant(value=bytes()):
                raise _refusal(node, "bytes")
            case ast.Constant(value=int(number)) if number >= 1 << 63:
                raise _refusal(node, "an integer of more than 63 bits")
            case ast.Constant():
                verb, detail = "constant", node.value
            case ast.BinOp() if _may_be_mask(node):
                operands = self._low_bits(node.left), self.value(node.right)
                return self.compute("operate", *operands, detail=OPERATORS[type(node.op)][1])
            case ast.BinOp():
                verb, parts, detail = "operate", [node.left, node.right], OPERATORS[type(node.op)][1]
            case ast.UnaryOp():
                verb, parts, detail = "operate", [node.operand], OPERATORS.get(type(node.op), ("", "not"))[1]
            case ast.Attribute():
                verb, parts, detail = "attribute", [node.value], node.attr
            case ast.Subscript():
                verb, parts, detail = "item", [node.value, node.slice], None
            case ast.Slice():
                verb, parts, detail = "slice", [node.lower, node.upper, node.step], None
            case ast.Tuple() | ast.List():
                verb, parts, detail = type(node).__name__.lower(), list(node.elts), None
            case ast.Call():
                return self._call(node)
            case ast.Compare() | ast.BoolOp() | ast.IfExp():
                return self._choice(node)
            case _:
                raise _refusal(node)
        sources = [self.value(part) for part in parts]
        self.line = node.lineno
        return self.compute(verb, *sources, detail=detail)

    def _low_bits(self, node: ast.expr) -> int:
        """As `value`, for an operand of a mask."""
        if not (isinstance(node, ast.BinOp) and isinstance(node.op, _KEEP_LOW_BITS)):
            return self.value(node)
        left = self._low_bits(node.left)
        right = self.value(node.right) if isinstance(node.op, ast.LShift) else self._low_bits(node.right)
        self.line = node.lineno
        return self.compute("operate_for_mask", left, right, detail=OPERATORS[type(node.op)][1])

    def _call(self, node: ast.Call) -> int:
        keywords = [keyword.arg for keyword in node.keywords]
        if not all(keyword and not keyword.startswith("__") for keyword in keywords):
            raise _refusal(node, "`**`")
        if isinstance(node.func, ast.Name) and node.func.id == "print":
            raise _refusal(node, "a call of print")
        sources = [self.value(part) for part in (node.func, *node.args, *(one.value for one in node.keywords))]
        self.line = node.lineno
        return self.compute("call", *sources, detail=keywords)

    def _compared(self, node: ast.Compare, operator: ast.cmpop, left: int, right: int) -> int:
        self.line = node.lineno
        if isinstance(operator, ast.Is | ast.IsNot):
            same = self.compute("operate", left, right, detail="is")
            return same if isinstance(operator, ast.Is) else self.compute("operate", same, detail="not")
        if type(operator) not in OPERATORS:
            raise _refusal(node, kind=operator)
        return self.compute("operate", left, right, detail=OPERATORS[type(operator)][1])

    def _is_among(self, node: ast.Compare, items: list[ast.expr]) -> int:
        """Only constants, since a NaN is in a tuple that holds that very object."""
        value, absent = self.compute("move", self.value(node.left)), self.compute("constant", detail=True)
        for item in items:
            if not isinstance(item.operand if isinstance(item, ast.UnaryOp) else item, ast.Constant):
                raise _refusal(node, kind=node.ops[0])
            differs = self.compute("operate", self._compared(node, ast.Eq(), self.value(item), value), detail="not")
            absent = self.compute("operate", absent, differs, detail="bitwise_and")
        return absent if isinstance(node.ops[0], ast.NotIn) else self.compute("operate", absent, detail="not")

    def _choice(self, node: ast.Compare | ast.BoolOp | ast.IfExp) -> int:
        """An expression that may leave some of its parts out."""
        match node:
            case ast.Compare(
                ops=[ast.In() | ast.NotIn()], comparators=[ast.Tuple(elts=items) | ast.List(elts=items)]
            ):
                return self._is_among(node, items)
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            return self._compared(node, node.ops[0], self.value(node.left), self.value(node.comparators[0]))
        result, done = self.temporary(), _Label()
        if isinstance(node, ast.IfExp):
            self.unless(node.test, other := _Label())
            self.emit("move", self.value(node.body), to=result)
            self.go("jump", done)
            self.place(other)
            self.emit("move", self.value(node.orelse), to=result)
        elif isinstance(node, ast.BoolOp):
            for part in node.values:
                self.emit("move", self.value(part), to=result)
                if part is not node.values[-1]:
                    is_or = isinstance(node.op, ast.Or)
                    self.go("branch", done, self.compute("operate", result, detail="not") if is_or else result)
        else:
            left = self.value(node.left)
            for operator, part in zip(node.ops, node.comparators, strict=True):
                self.emit("move", self._compared(node, operator, left, left := self.value(part)), to=result)
                if part is not node.comparators[-1]:
                    self.go("branch", done, result)
        self.place(done)
        return result

    def unless(self, test: ast.expr, label: _Label, wanted: bool = True, ends_statement: bool = False) -> None:
        """Goes to the label unless the truth of the test is as wanted."""
        match test:
            case ast.UnaryOp(op=ast.Not()):
                self.unless(test.operand, label, not wanted, ends_statement)
            case ast.BoolOp():
                needs_all, decided = isinstance(test.op, ast.And) == wanted, _Label()
                for part in test.values[:-1]:
                    self.unless(part, label if needs_all else decided, wanted == needs_all, ends_statement)
                self.unless(test.values[-1], label, wanted, ends_statement)
                self.place(decided)
            case _:
                truth = self.compute("operate", self.value(test), detail="not")
                if ends_statement:
                    self.emit("end")
                self.go("branch", label, self.compute("operate", truth, detail="not") if wanted else truth)

    # ---- statements

    def assign(self, target: ast.expr, source: int) -> None:
        match target:
            case ast.Name():
                self.emit("move", source, to=self._assigned(target))
            case ast.Subscript():
                self.emit("store", self.value(target.value), self.value(target.slice), source)
            case ast.Tuple() | ast.List():
                items = self.compute("unpack", source, detail=len(target.elts))
                for place, part in enumerate(target.elts):
                    self.assign(part, self.compute("item", items, self.compute("constant", detail=place)))
            case _:
                raise _refusal(target)

    def _assigned(self, target: ast.Name) -> int:
        if target.id in self.outer_names:
            raise _refusal(target, "a function that assigns a global or a nonlocal")
        return self.value(target)

    def _update(self, node: ast.AugAssign) -> None:
        operator = OPERATORS[type(node.op)][1]
        if isinstance(target := node.target, ast.Attribute) and not target.attr.startswith("__"):
            old = self.compute("updated_attribute", self.value(target.value), detail=target.attr)
            return self.emit("update", old, self.value(node.value), detail=operator)
        if not isinstance(target, ast.Subscript):
            return self.assign(
                target, self.compute("update", self.value(target), self.value(node.value), detail=operator)
            )
        place = self.value(target.value), self.value(target.slice)
        old = self.compute("item", *place)
        self.emit("store", *place, self.compute("update", old, self.value(node.value), detail=operator), old)

    def body(self, node: Loop, head: _Label, done: _Label | None) -> None:
        self._loops.append((head, done))
        self.block(node.body)
        self.line = node.lineno
        self.go("jump", head)
        self._loops.pop()

    def _inner_loop(self, node: Loop) -> None:
        head, exhausted, done = _Label(), _Label(), _Label()
        if isinstance(node, ast.For):
            iterator = self.compute("iterate", self.value(node.iter))
            self.place(head)
            self.go("next", exhausted, iterator, to=(item := self.temporary()))
            self.assign(node.target, item)
        else:
            self.place(head)
            self.unless(node.test, exhausted, ends_statement=True)
        self.body(node, head, done)
        self.place(exhausted)
        self.block(node.orelse)
        self.place(done)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign():
                source = self.value(node.value)
                if len(node.targets) > 1:
                    source = self.compute("move", source)
                for target in node.targets:
                    self.assign(target, source)
            case ast.AnnAssign(target=ast.Name(), value=ast.expr() as value) if self._may_annotate:
                self.assign(node.target, self.value(value))
            case ast.AugAssign():
                self._update(node)
            case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.Expr(value=ast.Constant()):
                pass
            case ast.Expr():
                self.compute("move", self.value(node.value))
            case ast.If():
                self.unless(node.test, other := _Label(), ends_statement=True)
                self.block(node.body)
                if node.orelse:
                    self.go("jump", done := _Label())
                self.place(other)
                self.block(node.orelse)
                if node.orelse:
                    self.place(done)
            case ast.For() | ast.While():
                self._inner_loop(node)
            case ast.Continue():
                self.go("jump", self._loops[-1][0])
            case ast.Break():
                if (label := self._loops[-1][1]) is None:
                    raise _refusal(node, "`break`, in a loop with `else`")
                self.go("jump", label)
            case ast.Return() if self._is_function:
                self.emit("give", self.value(node.value))
            case ast.Assert():
                if __debug__:
                    self.unless(node.test, holds := _Label(), wanted=False, ends_statement=True)
                    self.refuse(_refusal(node, "an assertion that fails"))
                    self.place(holds)
            case _:
                raise _refusal(node)

    def block(self, nodes: list[ast.stmt]) -> None:
        for node in nodes:
            if not self.is_reached:
                return
            before, steps = self._temporaries, len(self.steps)
            self.line = node.lineno
            try:
                self._statement(node)
            except Refusal as refusal:
                del self.steps[steps:]  # with any jumps that have no label yet
                self.is_reached = True
                self.refuse(refusal)
            self._temporaries = before
            if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr):
                self.emit("end")


def form_of_loop(node: Loop, is_in_function: bool) -> Form:
    """Raises a Refusal if no turn could come to its end."""
    writer, head, done, exhausted = _Writer(False, is_in_function), _Label(), _Label(), _Label()
    writer.place(head)
    writer.line = node.lineno
    if isinstance(node, ast.For):
        writer.assign(node.target, writer.compute("turn", writer.name("")))
    else:
        writer.emit("turn")
        writer.unless(node.test, exhausted, ends_statement=True)
    writer.body(node, head, None if node.orelse else done)
    if not head.jumps:
        raise writer.refusal or Refusal(node.lineno, "no second turn")
    writer.place(exhausted)
    writer.place(done)
    writer.emit("finish")
    return Form(writer.data(), writer.weight)


def form_of_function(node: Function, outer_names: set[str]) -> bytes:
    """`outer_names` are those that it declares to be global or nonlocal."""
    writer, signature = _Writer(True, True), node.args
    writer.outer_names = outer_names
    parameters = [*signature.posonlyargs, *signature.args, *signature.kwonlyargs]
    for parameter in parameters:
        writer.name(parameter.arg)
    writer.line = node.lineno
    if signature.vararg or signature.kwarg or any(one.arg.startswith("__") for one in parameters):
        writer.refuse(_refusal(node, "a function that takes `*` or `**`"))
    writer.block(
        node.body if isinstance(node, ast.FunctionDef) else [ast.copy_location(ast.Return(node.body), node)]
    )
    writer.emit("give", writer.value(None))
    return writer.data(len(parameters), len(signature.posonlyargs), len(parameters) - len(signature.kwonlyargs))
