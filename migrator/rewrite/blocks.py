"""Renders blocks of statements: moves, removals and new lines, with every comment kept."""

from __future__ import annotations

import ast
import re
from collections import Counter

from migrator.analyse.sources import SCOPE_NODES, inner_blocks
from migrator.plan.edits import Block, Line, Method, NewClass, model_mark
from migrator.rewrite.expressions import Expressions, Names, Span
from migrator.rewrite.text import STRING_BREAK, Text, comments_of, is_bare_string, shift
from migrator.rewrite.wrapping import breaks_outside_brackets, hanging, realigned, wrapped

_FIXED_COMMENT = re.compile(r"\s*# %%tf2-migrate")  # The border of a notebook's cell.
_GAP = "\U000f0006"  # A line that asks for blank lines here; its length says how many.


class Blocks:
    def __init__(self, expressions: Expressions, text: Text) -> None:
        self.expressions, self.edits, self.text = expressions, expressions.edits, text
        self._commented: set[ast.stmt] = set()  # a statement that two steps repeat keeps its comments in one

    def module(self) -> str:
        text, body = self.text, self.text.file.tree.body
        rest = text.source[text.line_end(text.end(body[-1])) :]
        return _close_gaps("\n".join(self.block(body, "", {})) + rest)

    def block(self, statements: list[ast.stmt], indent: str, names: Names) -> list[str]:
        lines: list[str] = []
        for at, statement in enumerate(statements):
            edits = self.edits
            if at and not names and statements[at - 1] in edits.moved and is_bare_string(statement):
                lines += self.lines([*edits.instead.get(statement, []), *edits.after.get(statement, [])], indent, names)
                continue
            if (
                at
                and lines
                and not self.text.begins_line(statement)
                and self.expressions.touched.isdisjoint(statements[at - 1 : at + 1])
            ):
                lines[-1] += self.text.source[
                    self.text.end(statements[at - 1]) : self.text.end(statement)
                ] + self.text.tail(statement)
                continue
            lead = self._lead(statement, indent)
            placed = self.lines(edits.instead.get(statement, []), indent, names)
            if statement in edits.moved and not names:
                fixed = [line for line in lead if _FIXED_COMMENT.match(line)]
                gap = [_GAP] if lead and not lead[0].strip() else []
                lines += gap + fixed + placed
            elif statement in edits.removed:
                lines += (
                    [line if line.strip() else _GAP for line in lead] + placed + self._orphans(statement, [], indent)
                )
            else:
                lines += (
                    placed + lead
                    if any(isinstance(one, NewClass) for one in edits.instead.get(statement, ()))
                    else lead + placed
                )
                lines += self.statement(statement, indent, names)
            lines += self.lines(edits.after.get(statement, []), indent, names)
        return lines

    def _lead(self, statement: ast.stmt, indent: str) -> list[str]:
        text = self.text
        if not text.begins_line(statement):
            return []
        lines = text.source[text.lead_start(statement) : text.line_start(text.start(statement))].split("\n")[:-1]
        old = text.indentation(statement)
        return (
            lines
            if old == indent
            else [
                (indent + line[len(old) :] if line.startswith(old) else line) if line.strip() else "" for line in lines
            ]
        )

    def _orphans(self, statement: ast.stmt, lines: list[str], indent: str) -> list[str]:
        """The comments within a statement that its new text has lost."""
        text = self.text
        own = text.comments_between(text.start(statement), text.end(statement) + len(text.tail(statement)))
        lost = Counter(own) - Counter(comments_of("\n".join(lines).replace(STRING_BREAK, " "))) if own else Counter()
        return [indent + comment for comment in lost.elements()]

    def statement(self, statement: ast.stmt, indent: str, names: Names, returns: bool = False) -> list[str]:
        edits = self.edits
        lines = self.lines(edits.before.get(statement, []), indent, names)
        guard = edits.guarded.get(statement)
        inner = indent
        for header in guard.headers if guard else ():
            lines += self.lines([header], inner, names)
            inner += self.text.step
        own = self._own_lines(statement, inner, names, returns)
        lines += own if own or not guard else [f"{inner}pass"]
        if guard and guard.otherwise:
            lines += self.lines([Block("else:", list(guard.otherwise))], indent, names)
        return lines

    def _own_lines(self, statement: ast.stmt, indent: str, names: Names, returns: bool) -> list[str]:
        edits, text = self.edits, self.text
        if statement in edits.stubbed:
            old = text.source[text.start(statement) : text.end(statement)].replace(STRING_BREAK, "\n") + text.tail(
                statement
            )
            kept = shift(old, text.indentation(statement), "").split("\n")
            return [
                *(f"{indent}# {line}".rstrip() for line in kept),
                *self.lines([f'raise NotImplementedError("{edits.stubbed[statement]}")'], indent, names),
            ]
        if statement in edits.unwrapped:
            block = edits.unwrapped[statement]
            first = (
                text.lead_start(block[0])
                if block and text.begins_line(block[0])
                else text.start(block[0])
                if block
                else text.end(statement)
            )
            last = text.end(block[-1]) + len(text.tail(block[-1])) if block else first
            around = text.comments_between(text.start(statement), first) + text.comments_between(
                last, text.end(statement) + len(text.tail(statement))
            )
            return [indent + comment for comment in around] + self.block(block, indent, names)
        if any(inner_blocks(statement)) and statement in self.expressions.touched and statement not in edits.replaced:
            return self._compound(statement, indent, names)
        original = text.source[text.start(statement) : text.end(statement)]
        if statement in edits.expanded:
            lines = self.lines(list(edits.expanded[statement]), indent, names)
        else:
            new = (
                f"return {self.expressions.operand_of_return(statement, names)}"
                if returns
                else self.expressions.render(statement, names)
            )
            new = shift(realigned(original, new, text.indentation(statement)), text.indentation(statement), indent)
            lines = (indent + new if new == original else wrapped(indent + new, indent, text.step, original)).split(
                "\n"
            )
        if (
            lines
            and (tail := text.tail(statement))
            and (";" not in tail.partition("#")[0] or statement not in edits.expanded)
        ):
            lines[-1] += tail
        return self._orphans(statement, lines, indent) + lines

    def _compound(self, statement: ast.stmt, indent: str, names: Names) -> list[str]:
        text, old = self.text, self.text.indentation(statement)
        spans = self.expressions.spans(statement, names)
        for handler in getattr(statement, "handlers", ()):
            spans += self.expressions.spans(handler, names)
        spans += [span for block in inner_blocks(statement) for span in self._block_spans(statement, block, old, names)]
        end = text.end(statement) + len(text.tail(statement))
        new = self.expressions.splice(text, text.start(statement), end, spans)
        if isinstance(statement, ast.With | ast.For | ast.If) and self._is_hollow(statement, new):
            return [indent + comment for comment in comments_of(new)]
        return (indent + shift(new, old, indent)).split("\n")

    def _is_hollow(self, statement: ast.stmt, new: str) -> bool:
        """Whether only a scope or a plain condition is left of it."""
        if not all(self._leaves_nothing(one) for block in inner_blocks(statement) for one in block):
            return False
        if isinstance(statement, ast.With):
            return not any(item.optional_vars for item in statement.items) and "variable_scope" not in new
        header = statement.test if isinstance(statement, ast.If) else statement.iter  # type: ignore[attr-defined]
        return new.startswith("if") and not any(isinstance(node, ast.Call) for node in ast.walk(header))

    def _leaves_nothing(self, statement: ast.stmt) -> bool:
        edits = self.edits
        is_gone = statement in edits.moved or statement in edits.removed
        return is_gone and not edits.instead.get(statement) and not edits.after.get(statement)

    def _block_spans(self, statement: ast.stmt, block: list[ast.stmt], old: str, names: Names) -> list[Span]:
        text = self.text
        members = self.edits.members.get(statement, []) if isinstance(statement, ast.ClassDef) else []
        if not members and not any(one in self.expressions.touched for one in block):
            return []
        end = text.end(block[-1]) + len(text.tail(block[-1]))
        if text.source.startswith("elif", text.start(block[0])):
            if block[0] in self.edits.unwrapped or block[0] in self.edits.stubbed:
                lines = self.lines([Block("else:", [])], old, names)[:1] + self._or_pass(
                    self.statement(block[0], old + text.step, names), old + text.step
                )
                return [(text.line_start(text.start(block[0])), end, "\n".join(lines))]
            return [(text.line_start(text.start(block[0])), end, "\n".join(self.statement(block[0], old, names)))]
        own_lines = text.begins_line(block[0])
        indent = text.indentation(block[0]) if own_lines else old + text.step
        lines = self._or_pass(self.block(block, indent, names) + self.lines(members, indent, names), indent)
        if own_lines:
            return [(text.lead_start(block[0]), end, "\n".join(lines))]
        if len(lines) == 1 and not isinstance(statement, SCOPE_NODES) or len(lines) == 1 and not members:
            return [(text.start(block[0]), end, lines[0].lstrip())]
        return [(len(text.source[: text.start(block[0])].rstrip()), end, "\n" + "\n".join(lines))]

    def _or_pass(self, lines: list[str], indent: str) -> list[str]:
        while lines and lines[0].startswith(_GAP):
            lines.pop(0)
        while lines and lines[-1].startswith(_GAP):
            lines.pop()
        return (
            lines
            if any(line.strip(_GAP).strip() and not line.lstrip().startswith("#") for line in lines)
            else [*lines, f"{indent}pass"]
        )

    def lines(self, lines: list[Line], indent: str, names: Names) -> list[str]:
        result: list[str] = []
        step = self.text.step
        for at, line in enumerate(lines):
            if isinstance(line, str):
                level = indent + step * line.startswith("\t")
                new = self.expressions.expand(line.lstrip("\t"), names, self.text.quote)
                new = hanging(f"({new})" if breaks_outside_brackets(new) else new, level, step)
                result += wrapped(level + new, level, step).split("\n")
            elif isinstance(line, Block):
                result += self.lines([line.header], indent, names) + self._or_pass(
                    self.lines(line.body, indent + step, names), indent + step
                )
            elif isinstance(line, Method):
                result += [_GAP, *self._method(line, indent)]
            elif isinstance(line, NewClass):
                gap = _GAP * (1 if indent else 2)
                self.expressions.own_model = model_mark(line.instance_name)
                result += [
                    gap,
                    *self.lines([Block(f"class {line.name}({line.base}):", line.members)], indent, names),
                    gap,
                ]
                self.expressions.own_model = ""
            else:
                result += self._moved(
                    line, indent, names, False, follows=at > 0 and isinstance(lines[at - 1], ast.stmt)
                )
        return result

    def _moved(self, statement: ast.stmt, indent: str, names: Names, returns: bool, follows: bool = False) -> list[str]:
        if (text := self.expressions.texts[statement]) is not self.text:
            return Blocks(self.expressions, text)._moved(statement, indent, names, returns, follows)
        lead = [
            line if line.strip() else _GAP for line in self._lead(statement, indent) if not _FIXED_COMMENT.match(line)
        ]
        lead = [line if line is _GAP else indent + line.lstrip() for line in lead]
        if statement in self._commented or not follows and all(line is _GAP for line in lead):
            lead = []
        self._commented.add(statement)
        own = self.statement(statement, indent, names or _INSIDE, returns)
        note = self._note_after(statement)
        noted = self._lead(note, indent) + self.statement(note, indent, names) if note else []
        return lead + (noted + own if returns else own + noted)

    def _note_after(self, statement: ast.stmt) -> ast.stmt | None:
        """A bare string after a statement that moves is a comment on it."""
        block = self.text.file.block_of(statement)
        following = block[block.index(statement) + 1 :][:1]
        return following[0] if following and statement in self.edits.moved and is_bare_string(following[0]) else None

    def _method(self, method: Method, indent: str) -> list[str]:
        names, inner = method.names or _INSIDE, indent + self.text.step
        lines = self.lines([f"@{decorator}" for decorator in method.decorators], indent, {})
        lines += self.lines([f"def {method.name}({', '.join(['self', *method.parameters])}):"], indent, {})
        body = self.lines(method.body[:-1] if method.returns else method.body, inner, names)
        body += self._moved(method.returns, inner, names, True) if method.returns else []
        return lines + self._or_pass(body, inner)


_INSIDE: Names = {ast.Pass(): ""}  # Not empty, which says that the statements have moved already.


def _close_gaps(text: str) -> str:
    def close(run: re.Match[str]) -> str:
        lines = run[0].split("\n")
        wanted = max(line.count(_GAP) for line in lines)
        return "\n" * (1 + max(wanted, min(2, sum(_GAP not in line for line in lines) - 2)))

    text = re.sub(f"\\n(?:[ \\t]*\\n)*(?:[ \\t]*{_GAP}+\\n(?:[ \\t]*\\n)*)+", close, text)
    return re.sub(f"(?m)^[ \\t]*{_GAP}+\\n?", "", text)
