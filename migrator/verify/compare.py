"""Turns two recordings into a verdict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from migrator.verify.histories import Alignment, align
from migrator.verify.pairing import pair
from migrator.verify.printed import compare_printed
from migrator.verify.recording import Recording, Value, Variable
from migrator.verify.tolerance import Tolerance, gaps

# tf.train.Checkpoint's own variable, and those of the support module.
_BOOKKEEPING = ("save_counter", "tf_support")
_NAMES_SHOWN = 6
_NEEDS_KERAS_2 = "compat.v1 needs `pip install tf_keras` for layers and cells; or use --tf1-python"


@dataclass
class Verdict:
    answer: Literal["equal", "different", "could not tell"]
    reason: str
    notes: list[str] = field(default_factory=list)
    # For the report: each old variable's name with its values on both sides, and the printed numbers.
    curves: list[tuple[str, list[tuple[Value, Value]]]] = field(default_factory=list, repr=False)
    printed: list[tuple[float, float]] = field(default_factory=list, repr=False)

    @property
    def status(self) -> int:
        return {"equal": 0, "different": 1, "could not tell": 2}[self.answer]

    def __str__(self) -> str:
        return "\n".join([f"{self.answer}: {self.reason}", *(f"note: {note}" for note in self.notes)])


def cannot_start(old: Recording) -> Verdict | None:
    """The verdict if the old run gave nothing to compare with."""
    if old.used_keras_3 and old.used_session:
        return Verdict("could not tell", "the old program's session got the layers of Keras 3", [_NEEDS_KERAS_2])
    if old.how in ("finished", "stopped"):
        return None
    return Verdict("could not tell", f"the old program did not finish: {old.error}", list(_advice(old, is_old=True)))


def compare(old: Recording, new: Recording, tolerance: Tolerance) -> Verdict:
    if verdict := cannot_start(old):
        return verdict
    pairs = pair(old.variables, new.variables, tolerance)
    alignments = {before: align(before, after, tolerance) for before, after in pairs.items()}
    cut = old.how != "finished", new.how != "finished"
    printed = compare_printed(old.printed, new.printed, *tolerance.at(old.updates), cut)
    partings = list(_partings(pairs, alignments, cut, tolerance))
    if new.how not in ("finished", "stopped"):  # The update in which it ended proves nothing.
        partings = [parting for parting in partings if parting[0] < new.updates]
    differences = [min(partings, key=lambda parting: parting[0])[1]] if partings else []
    differences += filter(None, [printed.difference])

    verdict = Verdict("different", "\n".join(differences), list(_unpaired(old, new, pairs)), printed=printed.numbers)
    for before, alignment in alignments.items():
        rest = zip(alignment.old_rest, alignment.new_rest, strict=False)
        verdict.curves.append((before.name, [*alignment.matched, *rest]))
    if new.how not in ("finished", "stopped"):
        verdict.reason = "\n".join([*differences, f"the new program did not finish: {new.error}"])
        verdict.notes = list(_advice(new, is_old=False))
        if not differences and (new.how != "failed" or verdict.notes):
            verdict.answer = "could not tell"
    elif differences:
        verdict.notes += _draws_note(old, new)
    elif why := _too_little(old, pairs, printed.numbers):
        verdict.answer, verdict.reason = "could not tell", why
    else:
        verdict.answer, verdict.reason = "equal", _what_was_compared(old, verdict)
    if new.used_session:
        verdict.notes.append("the new program still runs a Session")
    return verdict


def _partings(
    pairs: dict[Variable, Variable], alignments: dict[Variable, Alignment], cut: tuple[bool, bool], tolerance: Tolerance
) -> Iterator[tuple[int, str]]:
    """The step and a description, for each variable that differs."""
    # A side that was cut short owes only the updates that it is known to have passed.
    matched = [values for alignment in alignments.values() for values in alignment.matched]
    owed_by_new = max((before.step - after.provisional for before, after in matched), default=0)
    owed_by_old = max((after.step - after.provisional for _, after in matched), default=0)
    for before, after in pairs.items():
        alignment, label = alignments[before], before.name
        if after.name != before.name:
            label += f" (now {after.name})"
        if before.shape != after.shape:
            yield 0, f"{label} has another shape\n  before: {list(before.shape)}\n  after:  {list(after.shape)}"
        elif alignment.parted:
            old, new = alignment.parted
            when = f"at step {old.step}" if alignment.matched else f"from its first value (step {old.step})"
            yield old.step, _describe(f"{label} differs {when}", before, old, new, tolerance)
        elif alignment.old_rest and (not cut[1] or alignment.old_rest[0].step <= owed_by_new):
            old = alignment.old_rest[0]
            headline = f"{label} changes at step {old.step} in the old program only"
            yield old.step, _describe(headline, before, old, after.history[-1], tolerance)
        elif alignment.new_rest and (not cut[0] or alignment.new_rest[0].step <= owed_by_old):
            new = alignment.new_rest[0]
            headline = f"{label} changes at step {new.step} in the new program only"
            yield new.step, _describe(headline, before, before.history[-1], new, tolerance)
        elif alignment.is_complete and before.final is not None and after.final is not None:
            step = before.history[-1].step
            if not tolerance.close(before.final, after.final, step):
                old, new = Value(step, before.final), Value(step, after.final)
                yield step, _describe(f"{label} differs at the end (step {step})", before, old, new, tolerance)


def _describe(headline: str, variable: Variable, old: Value, new: Value, tolerance: Tolerance) -> str:
    if old.numbers.shape != new.numbers.shape:
        return f"{headline}\n  before: {old.numbers.size} numbers\n  after:  {new.numbers.size} numbers"
    worst = int(np.argmax(tolerance.excess(old.numbers, new.numbers, old.step)))
    if old.numbers.size != np.prod(variable.shape):
        headline += ", in a sample of its elements"
    elif variable.shape:
        headline += f", most at {[int(index) for index in np.unravel_index(worst, variable.shape)]}"
    return f"{headline}\n  before: {old.numbers[worst]!s}\n  after:  {new.numbers[worst]!s}"


def _too_little(old: Recording, pairs: dict[Variable, Variable], printed: list[tuple[float, float]]) -> str | None:
    if printed:
        return None
    if not pairs:
        return "nothing was compared: no number was printed, and no variable could be paired"
    changing = [variable for variable in old.variables if len(variable.history) > 1]
    if changing and not any(variable in pairs for variable in changing):
        return "no number was printed, and no variable that changes could be paired"
    return None


def _what_was_compared(old: Recording, verdict: Verdict) -> str:
    largest = [
        (float(gaps(before.numbers, after.numbers).max(initial=0)), f"in {name} at step {before.step}")
        for name, values in verdict.curves
        for before, after in values
    ]
    if verdict.printed:
        before, after = np.array(verdict.printed).T
        largest.append((float(gaps(before, after).max()), "in a printed number"))
    gap, place = max(largest, key=lambda found: found[0])
    return (
        f"{_count(len(verdict.curves), 'variable')} through {'the first ' * (old.how == 'stopped')}"
        f"{_count(old.updates, 'update')}, and {_count(len(verdict.printed), 'printed number')}; "
        + (f"the largest difference is {gap:.2g}, {place}" if gap else "no difference at all")
    )


def _unpaired(old: Recording, new: Recording, pairs: dict[Variable, Variable]) -> Iterator[str]:
    paired = {*pairs, *pairs.values()}
    for side, recording in (("old", old), ("new", new)):
        names = [v.name for v in recording.variables if v not in paired and v.name not in _BOOKKEEPING]
        if names:
            shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
            yield f"{_count(len(names), 'variable')} of the {side} program could not be paired or compared: {shown}"


def _draws_note(old: Recording, new: Recording) -> Iterator[str]:
    for key in sorted({*old.draws, *new.draws}):
        before, after = old.draws.get(key, 0), new.draws.get(key, 0)
        if before != after:
            yield f"the programs draw differently: {key} is drawn {_count(before, 'time')} before, and {after} after"
            return


def _advice(recording: Recording, is_old: bool) -> Iterator[str]:
    """What to change, if the cause of a failure lies outside the program."""
    error = recording.error or ""
    on_compat = is_old and not recording.version.startswith("1.")
    if recording.how == "timed out":
        yield "--steps N stops both programs after N updates, and --timeout allows more time"
    elif on_compat and any(part in error for part in ("contrib", "tensorflow.examples", "estimator")):
        yield "compat.v1 lacks this part of TensorFlow 1; name a Python with TensorFlow 1.15 with --tf1-python"
    elif on_compat and (recording.used_keras_3 or "keras" in error.lower()):
        yield _NEEDS_KERAS_2
    elif error.startswith("ModuleNotFoundError") and "tf_support" not in error and "tensorflow" not in error:
        yield "install that module, or name an interpreter that has it with --python or --tf1-python"
    elif "verify does not let" in error:
        yield "the script runs in a copy of its tree, and may not write to the tree itself"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
