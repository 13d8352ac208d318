"""A long run: `python -m tests.variants --count 1000`. It ends with status 1 if a variant shows a fault."""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path

from migrator.verify.interpreter import Interpreter
from tests.generated.trial import SLOW_IMPORTS, Trial, write
from tests.variants.programs import variant

_FAULTS = ("wrong", "broken")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="the number of the first variant")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--tf1-python", help="a Python with TensorFlow 1.15; the default is compat.v1")
    parser.add_argument("--out", type=Path, default=Path("build/variants"), help="gets each variant with a fault")
    options, kinds = parser.parse_args(), Counter[str]()
    with Interpreter(options.tf1_python, old=True, imports=SLOW_IMPORTS) as old, Interpreter() as new:
        trial = Trial(old, new)
        for number in range(options.start, options.start + options.count):
            name, program = variant(number)
            outcome = trial(program)
            is_valid = outcome.kind not in ("refused", "broken") or trial.run(old, program.files).how == "finished"
            kinds[kind := outcome.kind if is_valid else "invalid"] += 1
            if kind in _FAULTS:
                print(f"{write(program.files, options.out / f'{number}-{name}')}: {kind}: {outcome.detail}", flush=True)
    print(dict(kinds.most_common()))
    return int(any(kinds[kind] for kind in _FAULTS))


if __name__ == "__main__":
    raise SystemExit(main())
