"""What each finding code means. `explanations.md` is the one source of `explain`, of SARIF's help and of the docs.

python -m migrator.report.explanations > docs/findings.md
"""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from migrator.findings import Code

_INTRODUCTION = """\
# Findings

<!-- Generated from migrator/report/explanations.md: python -m migrator.report.explanations > docs/findings.md -->

An error leaves something for you to do, and gives exit status 1. A warning comes with a migrated program, and can be
[silenced](usage.md#silencing-a-warning). `tf2-migrate explain CODE` prints the same text as this page. Unless it says
otherwise, "After" is your TensorFlow 1 code once you have changed it, ready for another run.

| Code | Severity | Meaning |
| --- | --- | --- |
"""


@dataclass(frozen=True)
class Explanation:
    code: str
    title: str
    markdown: str

    @property
    def cause(self) -> str:
        return " ".join(self.markdown.partition("\n\n")[0].split())

    def plain(self) -> str:
        """For a terminal: examples are indented instead of fenced, and prose fits 80 columns."""
        parts = []
        for index, part in enumerate(re.split(r"^```\w*\n?", self.markdown, flags=re.MULTILINE)):
            if index % 2:
                parts.append(textwrap.indent(part.rstrip(), "    "))
            else:
                paragraphs = filter(None, part.strip().split("\n\n"))
                parts += [textwrap.fill(paragraph, 80, break_on_hyphens=False) for paragraph in paragraphs]
        return "\n\n".join(parts)


@cache
def explanations() -> dict[str, Explanation]:
    text = Path(__file__).with_suffix(".md").read_text("utf-8")
    sections = re.findall(r"^## (TM\d+): ([^\n]*)\n(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)
    return {code: Explanation(code, title, body.strip()) for code, title, body in sections}


def page() -> str:
    entries = explanations().values()
    rows = (f"| [{one.code}](#{one.code.lower()}) | {Code(one.code).severity} | {one.title} |\n" for one in entries)
    sections = (f"\n## {one.code}\n\n**{one.title}.** {one.markdown}\n" for one in entries)
    return "".join([_INTRODUCTION, *rows, *sections])


if __name__ == "__main__":
    print(page(), end="")
