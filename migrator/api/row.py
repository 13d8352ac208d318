"""One row of the API table: what a TensorFlow 1 name does, and what replaces it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from migrator.findings import Code

# What a call gives. `namespace` and `value` are names that are not called, such as `tf.nn` and `tf.float32`.
# `nest` is a tuple or list of tensors. `object` is a cell, an initializer or the like; its methods have rows
# named `<object_type>.<method>`. `engine` marks the names that the analysis and the plan treat themselves.
Gives = Literal["tensor", "nest", "host", "object", "namespace", "value", "engine"]


@dataclass(frozen=True)
class Row:
    name: str  # canonical: "tf.nn.dropout"
    target: str = ""  # "tf.math.log", "support.dropout" or "absl.flags"; empty when refused or `engine`
    gives: Gives = "tensor"
    params: tuple[str, ...] = ()  # TF1's parameters, in order
    same_positions: int = 99  # how many leading arguments may stay positional
    renamed: Mapping[str, str] = field(default_factory=dict)  # TF1 parameter -> TF2 parameter
    wrapped: Mapping[str, str] = field(default_factory=dict)  # TF1 parameter -> template, as "1 - {}"
    dropped: frozenset[str] = frozenset()  # parameters that change no number
    rejected: frozenset[str] = frozenset()  # parameters that are not implemented: giving one is a finding
    defaults: Mapping[str, str] = field(default_factory=dict)  # TF1 parameter -> source to add when it is absent
    seeded_target: str = ""  # replaces `target`, with TF1's own signature, when the call has an op seed
    # Traits that the analysis reads:
    #   random     draws anew on each run
    #   effect     does host work when called (prints, touches files)
    #   stateful   does something when run beyond giving a value (updates variables, asserts, calls Python)
    #   variables  creates or looks up variables
    #   records    uses `once`, so it needs a `creates_variables` method (implied by `variables` and `adds:`)
    #   scopes     reads or changes the variable store or its scopes
    #   adds:KEY, reads:KEY   adds tensors to, or reads them from, the collection KEY
    traits: frozenset[str] = frozenset()
    object_type: str = ""  # for `gives="object"`: the prefix of its methods' rows
    refusal: tuple[Code, str] | None = None  # the code, and advice in a sentence or two
    warning: tuple[Code, str] | None = None  # given wherever the name is used

    def __post_init__(self) -> None:
        # A rejected argument that is None or False is left out of the call, so those after it need their keywords.
        gaps = [at for at, name in enumerate(self.params[:-1]) if name in self.rejected] if self.rejected else []
        if gaps and gaps[0] < self.same_positions:
            object.__setattr__(self, "same_positions", gaps[0])
