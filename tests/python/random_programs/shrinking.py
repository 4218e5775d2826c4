"""Cuts a failing program down. The model skips lines that lose their operands, so any edit gives a program."""

import ast
import re

NAME = re.compile(r"\b[ve]\d+\b")
TARGET = re.compile(r"^([ve]\d+) = ", re.MULTILINE)


def _without(lines, start, length):
    """Without these lines, and without those that then read a name that is not bound."""
    kept, bound = [], set()
    for line in lines[:start] + lines[start + length :]:
        if bound.issuperset(NAME.findall(TARGET.sub("", line))):
            kept.append(line)
            bound.update(TARGET.findall(line))
    return kept


def _bypassed(lines, at):
    """Without a line that binds a name, whose readers take one of its operands instead."""
    if match := re.match(r"([ve]\d+) = (.*)", lines[at]):
        for operand in dict.fromkeys(NAME.findall(match[2])):
            rest = [re.sub(rf"\b{match[1]}\b", operand, line) for line in lines[at + 1 :]]
            yield lines[:at] + rest
            yield lines[:at] + [line for line in rest if line != f"del {operand}"]


def _simplified(lines, at):
    """With a call, an operator or an index replaced by one of its operands."""
    line = lines[at]
    for node in ast.walk(ast.parse(line)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("xp."):
            parts = node.args
        elif isinstance(node, ast.BinOp):
            parts = [node.left, node.right]
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            parts = [node.value]
        else:
            continue
        whole = ast.get_source_segment(line, node)
        for part in (ast.get_source_segment(line, part) for part in parts):
            if re.match(r"xp\.|[ve]\d", part):
                yield [*lines[:at], line.replace(whole, part, 1), *lines[at + 1 :]]


def _as_input(lines, at, spec):
    """With a result replaced by an input of its dtype and shape, which frees all that led to it."""
    name, _, expression = lines[at].partition(" = ")
    if spec and NAME.search(expression):
        yield [*lines[:at], f'{name} = xp.asarray(sample({at}, "whole", "{spec[0]}", {spec[1]}))', *lines[at + 1 :]]


def shrink(lines, still_fails, spec_of=lambda line: None):
    """`still_fails` gives None for a program that passes, and else the lines of it that were run."""
    refused = set()

    def take_first(candidates):
        nonlocal lines
        for candidate in candidates:
            if tuple(candidate) not in refused and (failing := still_fails(candidate)):
                lines = failing
                return True
            refused.add(tuple(candidate))
        return False

    def sweep(edits, length=1):
        at = len(lines)
        while at > 0:
            at = max(min(at, len(lines)) - length, 0)
            take_first(edits(at))

    length = len(lines)
    while (length := length // 2) > 1:
        sweep(lambda at, length=length: [_without(lines, at, length)], length)
    before = None
    while lines != before:
        before = lines
        sweep(lambda at: [_without(lines, at, 1)])
        sweep(lambda at: _bypassed(lines, at))
        sweep(lambda at: _as_input(lines, at, spec_of(lines[at])))
        sweep(lambda at: _simplified(lines, at))
    return lines
