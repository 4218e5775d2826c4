"""Tries each program in a process of its own, so a crash is a failure like any other, and no cache outlives it."""

import multiprocessing
from dataclasses import dataclass, field

import fusible as xp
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
    device: str = "cpu"

    def __str__(self):
        """A script."""
        comments = [f"# {line}" for line in f"{self.kind}: {self.message}".splitlines()]
        comments += [f"# This fails only after a run with: {earlier}" for earlier in self.tried[:-1]]
        placing = [f'xp.set_default_device("{self.device}")'] * (self.device != "cpu")
        return "\n".join([*comments, *IMPORTS, *placing, *map(str, self.tried[-1:]), *self.lines])


def _work(pipe, write, choices, device):
    """Tells the parent what it is about to do, since it may not live to tell what it did."""
    try:
        xp.set_default_device(device)  # a GPU that the parent had opened would not survive the fork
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


def _isolated(write, choices, device):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_work, args=(theirs, write, choices, device))
    child.start()
    theirs.close()
    outcome = Outcome(device=device)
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


def try_seed(seed, device="cpu"):
    """A GPU has one configuration, since the others differ only in what the CPU does."""
    choices = configurations(several=[2, 3, 4, 7][seed % 4])
    return _isolated(lambda announce: generate(seed, announce), choices if device == "cpu" else choices[:1], device)


def try_lines(lines, choices, device="cpu"):
    return _isolated(lambda announce: Reference(lines, announce), choices, device)


def shrunk(failure):
    """A short program that fails in the same way."""
    if failure.kind == "Hang":
        return failure
    alone = try_lines(failure.lines, failure.tried[-1:], failure.device)
    smallest = alone if alone.kind == failure.kind else failure

    def still_fails(lines):
        nonlocal smallest
        outcome = try_lines(lines, smallest.tried, failure.device)
        if outcome.kind != failure.kind:
            return None
        smallest = outcome
        return outcome.lines

    shrink(smallest.lines, still_fails, lambda line: smallest.specs.get(line))
    return smallest
