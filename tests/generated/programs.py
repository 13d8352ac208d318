"""The Hypothesis strategy for whole programs, and seeded batches of them."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.generated.estimators import estimator_files
from tests.generated.graphs import GraphMaker
from tests.generated.layouts import SessionLayout
from tests.generated.model import Choices
from tests.generated.parts import draw_parts


@dataclass(frozen=True)
class Program:
    """`files` maps paths to text, and holds main.py."""

    files: dict[str, str]
    has_dropout: bool = False
    parts: frozenset[str] = frozenset()

    def runs_eagerly(self, number: int) -> bool:
        """Every fourth program runs with tf.function off. Not with dropout: an unused draw would shift later ones."""
        return number % 4 == 3 and not self.has_dropout

    def __repr__(self) -> str:
        return "".join(f"\n# {path}\n{text}" for path, text in self.files.items())


def programs(without: Collection[str] = (), always: Collection[str] = ()) -> st.SearchStrategy[Program]:
    """The arguments name parts. Choices are uniform: Hypothesis's own favour first options and near copies."""

    def make(source: random.Random) -> Program:
        choose = Choices(source)
        parts = draw_parts(choose, without, always)
        graph = GraphMaker(choose, parts).make()
        if "estimator" in parts:
            return Program(estimator_files(choose, graph), graph.has_dropout, parts)
        return Program(SessionLayout(choose, graph, "managed" in parts).files(), graph.has_dropout, parts)

    return st.randoms(use_true_random=True).map(make)


def batch(count: int, number: int, without: Collection[str] = (), always: Collection[str] = ()) -> Iterator[Program]:
    """`count` different programs, the same for one seed and one version of Hypothesis."""
    found: set[str] = set()
    drawn: list[Program] = []

    @settings(
        max_examples=20, phases=[Phase.generate], database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(programs(without, always))
    def collect(program: Program) -> None:
        drawn.append(program)

    attempt = 0
    while len(found) < count:
        drawn.clear()
        seed(f"{number}-{attempt}")(collect)()
        for program in drawn[1:]:  # The first example is the same for every seed.
            if len(found) < count and repr(program) not in found:
                found.add(repr(program))
                yield program
        attempt += 1
