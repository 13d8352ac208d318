"""Command-line flags that parse themselves on first use, as TF1's did."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from absl import app as absl_app
from absl import flags as absl_flags

flag_keepers: weakref.WeakSet = weakref.WeakSet()  # Each wants the flags' values as soon as they are parsed.


class _SelfParsingFlags:
    """absl's flag values, but reading one before they are parsed parses the command line."""

    def __getattr__(self, name: str) -> Any:
        if name in absl_flags.FLAGS and not absl_flags.FLAGS.is_parsed():
            absl_flags.FLAGS(sys.argv)
            for keeper in flag_keepers:
                keeper.keep_flags()
        return getattr(absl_flags.FLAGS, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(absl_flags.FLAGS, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(absl_flags.FLAGS, name)

    def __getitem__(self, name: str) -> Any:
        return absl_flags.FLAGS[name]

    def __setitem__(self, name: str, flag: Any) -> None:
        absl_flags.FLAGS[name] = flag

    def __contains__(self, name: str) -> bool:
        return name in absl_flags.FLAGS

    def __iter__(self) -> Iterator[str]:
        return iter(absl_flags.FLAGS)

    def __len__(self) -> int:
        return len(absl_flags.FLAGS)

    def __dir__(self) -> list[str]:
        return dir(absl_flags.FLAGS)

    def __str__(self) -> str:
        return str(absl_flags.FLAGS)

    def __call__(self, argv: list[str], known_only: bool = False) -> list[str]:
        return absl_flags.FLAGS(argv, known_only)


FLAGS = _SelfParsingFlags()


class _FlagsModule:
    """`absl.flags`, with the `FLAGS` above."""

    def __getattr__(self, name: str) -> Any:
        return FLAGS if name == "FLAGS" else getattr(absl_flags, name)


flags = _FlagsModule()


def run_app(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> None:
    """Parse the flags, call `main` with the other arguments, unknown flags among them, and exit."""
    main = main or sys.modules["__main__"].main
    absl_app.run(main, argv, flags_parser=lambda arguments: absl_flags.FLAGS(arguments, known_only=True))
