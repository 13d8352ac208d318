"""A long run: `python -m tests.generated --count 2000`. It ends with status 1 if a program shows a fault."""

from __future__ import annotations

import argparse
import time
from collections import Counter
from pathlib import Path

from migrator.verify.interpreter import Interpreter
from tests.generated.parts import PARTS, left_out
from tests.generated.programs import batch
from tests.generated.trial import Trial, write


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tf1-python", help="a Python with TensorFlow 1.15; the default is compat.v1")
    parser.add_argument("--out", type=Path, default=Path("build/generated"), help="gets each program that is not equal")
    parser.add_argument("--shrink", type=float, default=0, metavar="SECONDS", help="for the first of each symptom")
    parser.add_argument(
        "--cache", type=Path, help="a folder that keeps results, so that the next run skips unchanged code"
    )
    parser.add_argument("--general-form", action="store_true", help="force it on every program")
    parser.add_argument("--always", nargs="+", choices=PARTS, default=(), help="parts that every program uses")
    options = parser.parse_args()
    kinds: Counter[str] = Counter()
    symptoms: Counter[str] = Counter()
    used: Counter[str] = Counter()
    start = time.monotonic()
    with Interpreter(options.tf1_python, old=True) as old, Interpreter() as new:
        trial = Trial(old, new, options.cache, options.general_form)
        without = left_out(old.version)
        for part, reason in without.items():
            if part in options.always:
                parser.error(f"--always {part} needs --tf1-python: {reason}")
            print(f"left out without --tf1-python: {part} ({reason})")
        for number, program in enumerate(batch(options.count, options.seed, without, options.always)):
            eager = program.runs_eagerly(number)
            outcome = trial(program, eager)
            kinds[outcome.kind] += 1
            used.update(program.parts)
            if outcome.kind != "equal":
                symptoms[outcome.symptom] += 1
                if options.shrink and symptoms[outcome.symptom] == 1:
                    program = trial.shrink(program, outcome, eager, options.shrink)
                folder = write(program.files, options.out / f"{options.seed}-{number}")
                print(f"{folder}: {outcome.kind}{' with tf.function off' * eager}: {outcome.detail}", flush=True)
            if (number + 1) % 50 == 0 or number + 1 == options.count:
                print(f"{number + 1} programs in {time.monotonic() - start:.0f} s: {dict(kinds)}", flush=True)
    print(f"programs by part: {dict(used.most_common())}")
    for symptom, count in symptoms.most_common():
        print(f"{count:5} {symptom}")
    return int(bool(kinds.keys() - {"equal", "refused"}))


if __name__ == "__main__":
    raise SystemExit(main())
