"""A long run: `python -m tests.generated --count 2000`. It ends with status 1 if a program shows a fault."""

from __future__ import annotations

import argparse
import itertools
from collections import Counter
from pathlib import Path

from migrator.verify.interpreter import Interpreter
from tests.generated.journal import Journal
from tests.generated.parts import PARTS, left_out
from tests.generated.programs import batch
from tests.generated.trial import PASSING, SLOW_IMPORTS, Trial, write

_PROGRESS_EVERY = 25


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", type=int, default=0, metavar="N", help="take the programs from N up to the count")
    parser.add_argument("--resume", action="store_true", help="skip, and count, the programs in this seed's journal")
    parser.add_argument("--tf1-python", help="a Python with TensorFlow 1.15; the default is compat.v1")
    parser.add_argument(
        "--out", type=Path, default=Path("build/generated"), help="gets the journal, and each program that is not equal"
    )
    parser.add_argument("--shrink", type=float, default=0, metavar="SECONDS", help="for the first of each symptom")
    parser.add_argument(
        "--cache", type=Path, help="a folder that keeps results, so that the next run skips unchanged code"
    )
    parser.add_argument("--general-form", action="store_true", help="force it on every program")
    parser.add_argument("--always", nargs="+", choices=PARTS, default=(), help="parts that every program uses")
    return parser


def main() -> int:
    options = (parser := _parser()).parse_args()
    name = "-".join([str(options.seed), *options.always, *["general"] * options.general_form])
    journal = Journal(options.out / f"{name}.jsonl", options.resume)
    shrunk: set[str] = set()
    with Interpreter(options.tf1_python, old=True, imports=SLOW_IMPORTS) as old, Interpreter() as new:
        trial = Trial(old, new, options.cache, options.general_form)
        without = left_out(old.version)
        for part, reason in without.items():
            if part in options.always:
                parser.error(f"--always {part} needs --tf1-python: {reason}")
            print(f"left out without --tf1-python: {part} ({reason})")
        programs = enumerate(batch(options.count, options.seed, without, options.always))
        for number, program in itertools.islice(programs, options.start, None):
            if number in journal.entries:
                continue
            eager = program.runs_eagerly(number)
            outcome = trial(program, eager)
            journal.add(number, outcome, program.parts)
            if outcome.kind != "equal":
                if options.shrink and outcome.symptom not in shrunk:
                    shrunk.add(outcome.symptom)
                    program = trial.shrink(program, outcome, eager, options.shrink)
                folder = write(program.files, options.out / f"{name}-{number}")
                print(f"{folder}: {outcome.kind}{' with tf.function off' * eager}: {outcome.detail}", flush=True)
            if len(journal.entries) % _PROGRESS_EVERY == 0:
                print(journal, flush=True)
    entries = journal.entries.values()
    print(f"in all, {journal}")
    print(f"programs by part: {dict(Counter(part for entry in entries for part in entry.parts).most_common())}")
    for symptom, count in Counter(entry.symptom for entry in entries if entry.kind != "equal").most_common():
        print(f"{count:5} {symptom}")
    return int(any(entry.kind not in PASSING for entry in entries))


if __name__ == "__main__":
    raise SystemExit(main())
