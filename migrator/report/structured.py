"""Reports for other tools: JSON, described in docs/usage.md, and SARIF 2.1.0."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from migrator import __version__
from migrator.driver.result import Result
from migrator.findings import Code, Finding
from migrator.read.notebook import Notebook
from migrator.report.blockers import ranked
from migrator.report.explanations import explanations

FORMAT_VERSION = 1


def as_json(result: Result) -> dict[str, Any]:
    def finding(one: Finding) -> dict[str, Any]:
        return {**asdict(one), "severity": one.severity, "source": result.source_line(one)}

    return {
        "version": FORMAT_VERSION,
        "root": str(result.root),
        "programs": [
            {
                "entry": program.entry,
                "status": program.status,
                "files": program.files,
                "blocker": finding(program.blocker) if program.blocker else None,
                "steps": [
                    {"name": step.name, "path": step.path, "runs": [{"path": p, "line": n} for p, n in step.runs]}
                    for step in program.steps
                ],
            }
            for program in result.programs
        ],
        "blockers": [
            {
                "code": blocker.code,
                "message": blocker.message,
                "programs": blocker.programs,
                "places": [{"path": place.path, "line": place.line} for place in blocker.places],
            }
            for blocker in ranked(result)
        ],
        "findings": [finding(one) for one in result.findings],
        "changes": [{"path": change.path, "new": change.before is None} for change in result.changes],
    }


def as_sarif(result: Result) -> dict[str, Any]:
    """Paths start at the top of the git repository, where code scanning services look for them."""
    base = next((folder for folder in (result.root, *result.root.parents) if (folder / ".git").exists()), result.root)
    codes = sorted({finding.code for finding in result.findings})
    results = [
        {
            "ruleId": finding.code,
            "ruleIndex": codes.index(finding.code),
            "level": finding.severity,
            "message": {"text": finding.message},
            "locations": [{"physicalLocation": _location(result, finding, base)}],
        }
        for finding in result.findings
    ]
    run = {
        "tool": {"driver": {"name": "tf2-migrate", "version": __version__, "rules": [_rule(code) for code in codes]}},
        "originalUriBaseIds": {"SRCROOT": {"uri": base.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _rule(code: str) -> dict[str, Any]:
    explanation = explanations()[code]
    return {
        "id": code,
        "name": Code(code).name.title().replace("_", ""),
        "shortDescription": {"text": explanation.title},
        "fullDescription": {"text": explanation.cause},
        "help": {"text": explanation.plain(), "markdown": explanation.markdown},
        "defaultConfiguration": {"level": Code(code).severity},
    }


def _location(result: Result, finding: Finding, base: Path) -> dict[str, Any]:
    region = {"startLine": max(finding.line, 1), "startColumn": max(finding.column, 1)}
    if isinstance(source := result.sources.get(finding.path), Notebook):
        region = {"startLine": source.file_line(finding.line)}
    path = (result.root / finding.path).relative_to(base).as_posix()
    return {"artifactLocation": {"uri": quote(os.fsencode(path)), "uriBaseId": "SRCROOT"}, "region": region}
