"""Tries each program in a process of its own, so a crash is a failure like any other, and no cache outlives it."""

import multiprocessing
from dataclasses import dataclass, field

from random_programs.running import IMPORTS, Configuration, Reference, configurations
from random_programs.shrinking import shrink
from random_programs.steps import generate

HANG_SECONDS = 600


@dataclass
class Outcome:
    lines: list[str] = field(default_factory=list)
    specs: dict[str, tuple] = field(default_factory=dict)
    tried: list[Configuration] = field(default_factory=list)  # none, if an op broke its bound in the model
    kind: str | None = None  # of the failure
    message: str = ""

    def __str__(self):
        """A script."""
        comments = [f"# {line}" for line in f"{self.kind}: {self.message}".splitlines()]
        comments += [f"# This fails only after a run with: {earlier}" for earlier in self.tried[:-1]]
        return "\n".join([*comments, *IMPORTS, *map(str, self.tried[-1:]), *self.lines])


def _work(pipe, write, choices):
    """Tells the parent what it is about to do, since it may not live to tell what it did."""
    try:
        reference = write(lambda line: pipe.send(("line", line)))
        pipe.send(("accepted", (reference.lines, reference.specs)))
        for configuration in choices:
            pipe.send(("configuration", configuration))
            reference.compare(configuration)
        for configuration in dict.fromkeys([*choices[:1], *choices[-1:]]):  # the first is fused and planned
            pipe.send(("compiled", configuration))
            reference.compare_compiled(configuration)
    except Exception as error:
        pipe.send(("failure", (type(error).__name__, str(error))))


def _isolated(write, choices):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_work, args=(theirs, write, choices))
    child.start()
    theirs.close()
    outcome = Outcome()
    with ours:
        while ours.poll(HANG_SECONDS):
            try:
                subject, news = ours.recv()
            except EOFError:
                break
            if subject == "line":
                outcome.lines.append(news)
            elif subject == "accepted":
                outcome.lines, outcome.specs = news
            elif subject == "compiled":
                outcome.tried = [news]
            elif subject == "configuration":
                outcome.tried.append(news)
            else:
                outcome.kind, outcome.message = news
        else:
            child.kill()
            outcome.kind, outcome.message = "Hang", f"no news for {HANG_SECONDS} s"
    child.join()
    if child.exitcode != 0 and outcome.kind is None:
        outcome.kind, outcome.message = "Crash", f"exit code {child.exitcode}"
    return outcome


def try_seed(seed):
    return _isolated(lambda announce: generate(seed, announce), configurations(several=[2, 3, 4, 7][seed % 4]))


def try_lines(lines, choices):
    return _isolated(lambda announce: Reference(lines, announce), choices)


def shrunk(failure):
    """A short program that fails in the same way."""
    if failure.kind == "Hang":
        return failure
    alone = try_lines(failure.lines, failure.tried[-1:])
    smallest = alone if alone.kind == failure.kind else failure

    def still_fails(lines):
        nonlocal smallest
        outcome = try_lines(lines, smallest.tried)
        if outcome.kind != failure.kind:
            return None
        smallest = outcome
        return outcome.lines

    shrink(smallest.lines, still_fails, lambda line: smallest.specs.get(line))
    return smallest
