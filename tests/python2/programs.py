"""The programs of `programs.txt`, and what Python 2.7 printed for them.

python -m tests.python2.programs PYTHON2    records that anew
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.engine_double import make_tree

PRINTED = Path(__file__).with_name("printed.json")


def _sections(mark, text):
    parts = re.split(rf"^{mark} (.+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


PROGRAMS = {
    name: _sections("---", text)
    for name, text in _sections("===", Path(__file__).with_name("programs.txt").read_text()).items()
}


def printed_by(python, folder):
    done = subprocess.run([python, "-B", "main.py"], cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        found = {name: printed_by(sys.argv[1], make_tree(Path(work, name), files)) for name, files in PROGRAMS.items()}
    PRINTED.write_text(json.dumps(found, indent=1) + "\n")
