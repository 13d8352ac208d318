"""Write docs/api.md from the rows. Usage: python -m migrator.api.derive.reference"""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from migrator.api import Row, lookup
from migrator.api.table import all_names

PAGE = Path(__file__).resolve().parents[3] / "docs" / "api.md"

_INTRODUCTION = """\
# TensorFlow 1.15 names

What `tf2-migrate` does with each public name of TensorFlow 1.15. Names are shown without `tf.`, under their shortest
spelling; other spellings follow in brackets. `tf.compat.v1.x` is treated as `tf.x`, and so are the usual imports from
`tensorflow.python`. A `contrib` name that is not listed is finding TM202. A name that only TF2 has is TM201, and one that
neither version has stays, with warning TM461. The listed names from before 1.0 are migrated with warning TM462. So are,
without a warning, the argument orders of that time for `concat`, `split` and the cross-entropies.
A raw op that holds no state is unchanged, and any other is TM210. The targets are checked on TensorFlow 2.16 and 2.22.

{counts}

Giving an argument that is marked *refused* is finding TM203. A *dropped* argument changes no number.

## Differences that remain

| Case | On TF2 |
| --- | --- |
| `tf.constant([1, 2], shape=[4])`, where TF1 repeated the last value | Raises |
| NaN in `tf.maximum` or `tf.reduce_max` | Gives NaN, where TF1 could give the other value |
| An op seed on a draw that has no `with a seed` entry below | Same distribution; each step starts the stream anew |
| `nce_loss` or `sampled_softmax_loss` on a list of shards with the `"mod"` strategy | Raises |

## Changing the table

| To | Do |
| --- | --- |
| Correct or add a row | Edit a rule in `migrator/api/rules/`. Add a call to `tests/api/calls.txt`, and run `tests/api/record_calls.py` on TF 1.15 |
| Compare with a newer TF2 | `python -m migrator.api.derive.compare TF1_PYTHON TF2_PYTHON` |
| Record the members of a class that the support module now replaces | `python -m migrator.api.derive.members TF1_PYTHON`. `tests/api/test_members.py` then checks that each exists, or that reading it is a finding |
| Write this page again | `python -m migrator.api.derive.reference` |
"""  # noqa: E501

_KINDS = {
    "Restructured": "The tool rewrites the code around these: sessions become steps, and placeholders their inputs.",
    "Rewritten": "TF2's own function, with arguments changed so that it gives the same numbers.",
    "Supported": "These lead to `tf_support.py`, which holds only what the project uses.",
    "Renamed": "The same function under another name.",
    "Refused": "A program that uses one of these is left as it is, with the finding and the advice shown.",
    "Unchanged": "These mean the same in TF2. A spelling that TF2 lacks becomes the first one.",
}


def kind_of(row: Row) -> str:
    if row.refusal:
        return "Refused"
    if row.gives == "engine":
        return "Restructured"
    if row.target.startswith("support."):
        return "Supported"
    if any(changes(row)):
        return "Rewritten"
    return "Unchanged" if row.target == row.name else "Renamed"


def changes(row: Row) -> Iterator[str]:
    for old in dict.fromkeys([*row.renamed, *row.wrapped]):
        new = row.renamed.get(old, old)
        yield f"`{new}={row.wrapped[old].format(old)}`" if old in row.wrapped else f"`{old}` is `{new}`"
    yield from (f"adds `{row.renamed.get(name, name)}={source}`" for name, source in row.defaults.items())
    if row.same_positions < len(row.params) and row.params[row.same_positions] not in row.rejected:
        yield f"keywords from `{row.params[row.same_positions]}` on"
    for label, parameters in (("dropped", row.dropped), ("refused", row.rejected)):
        if parameters:
            yield f"{label}: {_listed(sorted(parameters))}"
    if row.seeded_target:
        yield f"with a seed, `{_shown(row.seeded_target)}`"


def _shown(target: str) -> str:
    return f"tf_{target}" if target.startswith("support.") else target


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name.removeprefix('tf.')}`" for name in names)


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False)


def _section(kind: str, rows: dict[str, Row]) -> Iterator[str]:
    """`rows` are keyed by the text that names them."""
    yield f"## {kind}"
    yield _KINDS[kind]
    if kind == "Refused":
        groups = defaultdict(list)
        for label, row in rows.items():
            assert row.refusal
            groups[row.refusal[0].value, row.refusal[1]].append(label)
        for (code, advice), labels in sorted(groups.items()):
            yield _paragraph(f"**{code}.** {advice}")
            yield textwrap.indent(_paragraph(", ".join(labels)), "> ")
    elif kind in ("Restructured", "Unchanged"):
        yield _paragraph(", ".join(rows))
    else:
        lines = [f"| {label} | `{_shown(row.target)}` | {'; '.join(changes(row))} |" for label, row in rows.items()]
        yield "\n".join(["| TF1 | Becomes | Arguments |", "| --- | --- | --- |", *lines])


def page() -> str:
    spellings = defaultdict(list)
    for name in all_names():
        if name.startswith("tf.") and (row := lookup(name)) and row.gives != "namespace":
            spellings[row.name].append(name)
    kinds: dict[str, dict[str, Row]] = {kind: {} for kind in _KINDS}
    for name in sorted(spellings, key=lambda name: (name.count(".") > 1, name.lower(), name)):
        row, others = lookup(name), _listed(each for each in spellings[name] if each != name)
        assert row
        kinds[kind_of(row)][_listed([name]) + (f" ({others})" if others else "")] = row
    counts = [f"| [{kind}](#{kind.lower()}) | {len(rows)} |" for kind, rows in kinds.items()]
    introduction = _INTRODUCTION.format(counts="\n".join(["| Outcome | Names |", "| --- | --- |", *counts]))
    parts = (part for kind, rows in kinds.items() for part in _section(kind, rows))
    return "\n\n".join([introduction.rstrip(), *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
