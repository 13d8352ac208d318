"""What the tool tells its user about a place in the code."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

OTHER_PLACE = re.compile(r"(\S+\.(?:py|ipynb)):(\d+)")  # as a message names it


class Code(str, Enum):
    """Finding codes. They are public: a code keeps its meaning, and is never reused."""

    # TM1xx: the file cannot be read.
    UNREADABLE = "TM101"
    SYNTAX = "TM102"
    PYTHON2 = "TM103"
    LIMIT = "TM104"
    # TM2xx: TensorFlow 1 API without a native counterpart.
    UNKNOWN_NAME = "TM201"
    REMOVED_API = "TM202"
    ARGUMENT = "TM203"
    ESTIMATOR = "TM204"
    QUEUE = "TM205"
    MANAGED_SESSION = "TM206"
    DISTRIBUTED = "TM207"
    GRAPH_FILE = "TM208"
    KERAS_SESSION = "TM209"
    GRAPH_API = "TM210"
    NO_COMPAT = "TM211"
    # TM3xx: a program whose structure cannot be carried across.
    UNKNOWN_FETCH = "TM301"
    UNKNOWN_FEED = "TM302"
    ESCAPE = "TM303"
    STRUCTURE = "TM304"
    UNINITIALIZED = "TM305"
    SESSIONS = "TM306"
    BLOCKED = "TM307"
    STUBBED = "TM308"
    # TM32x and TM33x: single causes of what TM303 and TM304 say in general.
    OFF_PATH = "TM321"
    GRAPH_LIBRARY = "TM322"
    HIDDEN_CODE = "TM323"
    SHARED_CALL = "TM324"
    FED_INITIAL_VALUE = "TM325"
    BACKWARD_PAIR = "TM326"
    BUILT_FROM_RUN = "TM327"
    BLOCK_WITH_RUN = "TM328"
    TENSOR_IN_CLASS = "TM329"
    UNNAMED_DATASET = "TM330"
    LATE_SHAPE = "TM331"
    GROUPED_INITIALIZER = "TM332"
    # TM4xx: warnings. The program is migrated.
    RACE = "TM401"
    SEED = "TM402"
    CALLERS = "TM403"
    DROPPED = "TM404"
    PINNED = "TM405"
    COMPAT = "TM406"
    ODD_OP = "TM411"
    ODD_GRADIENT = "TM412"
    ODD_RUN = "TM413"
    ODD_ERROR = "TM414"
    ODD_NAME = "TM415"
    REFLECTION = "TM416"
    DIVISION = "TM451"
    OLD_MEANING = "TM452"
    KERAS_3 = "TM453"
    COMPILED_OP = "TM454"
    NEVER_EXISTED = "TM461"
    BEFORE_1 = "TM462"
    THREAD_ORDER = "TM463"
    GENERAL_FORM = "TM440"
    # TM9xx: a fault of the tool or of a pass.
    CHECK = "TM901"
    INTERNAL = "TM902"

    @property
    def severity(self) -> str:
        return "warning" if self.value.startswith("TM4") else "error"


# With these, a run or a tensor does not fit into steps.
OF_STRUCTURE = tuple(code for code in Code if "TM301" <= code.value <= "TM304" or "TM320" < code.value < "TM400")


@dataclass(frozen=True, order=True)
class Finding:
    """One message about one place. `path` is relative to the project; lines and columns count from 1."""

    path: str
    line: int
    column: int
    code: str
    message: str

    @property
    def severity(self) -> str:
        return Code(self.code).severity

    def moved(self, line_of: Callable[[str, int], int]) -> Finding:
        """With `line_of(path, line)` for its own line, and for those of the other places that it names."""
        message = OTHER_PLACE.sub(lambda found: f"{found[1]}:{line_of(found[1], int(found[2]))}", self.message)
        return replace(self, line=line_of(self.path, self.line), message=message)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.code} {self.message}"
