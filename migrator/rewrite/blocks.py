"""Renders blocks of statements: moves, removals and new lines, with every comment kept."""

from __future__ import annotations

import ast
import re
from collections import Counter
from itertools import groupby

from migrator.analyse.sources import inner_blocks
from migrator.plan.edits import Block, Line, Method, NewClass, model_mark
from migrator.rewrite.expressions import Expressions, Names
from migrator.rewrite.leftovers import Leftovers
from migrator.rewrite.text import STRING_BREAK, Span, Text, comments_of, is_bare_string, shift, shift_line
from migrator.rewrite.wrapping import breaks_outside_brackets, hanging, realigned, wrapped

_FIXED_COMMENT = re.compile(r"\s*# %%tf2-migrate")  # The border of a notebook's cell.
_GAP = "\U000f0006"  # A line that asks for blank lines here; its length says how many.
_GAP_RUN = re.compile(f"\\n(?:[ \\t]*\\n)*(?:[ \\t]*{_GAP}+\\n(?:[ \\t]*\\n)*)+")
_GAP_LINE = re.compile(f"(?m)^[ \\t]*{_GAP}+\\n?")
_UNSET = re.compile(r"(\w+ = )+None")
_INSIDE: Names = {ast.Pass(): ""}  # Not empty, which says that the statements have moved already.


class Blocks:
    def __init__(self, expressions: Expressions, text: Text) -> None:
        self.expressions, self.edits, self.text = expressions, expressions.edits, text
        self._leftovers = Leftovers(text, self.edits)
        self._returned: ast.stmt | None = None  # the assignment that the current method writes as a `return`
        self._commented: set[ast.stmt] = set()  # a statement that two steps repeat keeps its comments in one

    def module(self) -> str:
        text, body = self.text, self.text.file.tree.body
        rest = text.source[text.line_end(text.end(body[-1])) :]
        return _close_gaps("\n".join(self.block(body, "", {})) + rest)

    def block(self, statements: list[ast.stmt], indent: str, names: Names) -> list[str]:
        edits, text = self.edits, self.text
        lines: list[str] = []
        for previous, statement in zip([None, *statements], statements, strict=False):
            if statement in self._leftovers.moving_along and not names:
                lines += self.lines(edits.instead.get(statement, []), indent, names)
            elif previous and lines and self._stays_on_line(previous, statement):
                lines[-1] += text.source[text.end(previous) : text.end_with_tail(statement)]
                continue
            else:
                if isinstance(previous, ast.FunctionDef | ast.ClassDef) and self._takes_wide_gap(previous, statement):
                    lines.append(_GAP * 2)
                lines += self._in_place_of(statement, indent, names)
            if statement in edits.after:
                lines += self.lines(edits.after[statement], indent, names)
        return lines

    def _takes_wide_gap(self, definition: ast.stmt, statement: ast.stmt) -> bool:
        """Whether the two blank lines below a definition would leave with the statement after it."""
        if definition in self.edits.moved or definition in self.edits.removed or statement.col_offset:
            return False
        is_gone = statement in self.edits.moved or statement in self.edits.removed
        return is_gone and [line.strip() for line in self._lead(statement, "")[:2]] == ["", ""]

    def _stays_on_line(self, previous: ast.stmt, statement: ast.stmt) -> bool:
        """Whether it follows a semicolon, and neither side of that changes."""
        return not self.text.begins_line(statement) and self.expressions.touched.keys().isdisjoint(
            (previous, statement)
        )

    def _in_place_of(self, statement: ast.stmt, indent: str, names: Names) -> list[str]:
        if statement not in self.expressions.touched:
            text = self.text
            own = shift(text.of(statement) + text.tail(statement), text.indentation(statement), indent)
            return self._lead(statement, indent) + (indent + own).split("\n")
        instead = self.edits.instead.get(statement, [])
        lead, placed = self._lead(statement, indent), self.lines(instead, indent, names)
        if statement in self.edits.moved and not names:
            gap = [_GAP] if lead and not lead[0].strip() else []
            return gap + [line for line in lead if _FIXED_COMMENT.match(line)] + placed
        if statement in self.edits.removed:
            return [line if line.strip() else _GAP for line in lead] + placed + self._orphans(statement, [], indent)
        above = placed + lead if any(isinstance(line, NewClass) for line in instead) else lead + placed
        return above + self.statement(statement, indent, names)

    def _lead(self, statement: ast.stmt, indent: str) -> list[str]:
        """The comments and blank lines above a statement."""
        text = self.text
        if not text.begins_line(statement):
            return []
        lines = text.source[text.lead_start(statement) : text.line_start(text.start(statement))].split("\n")[:-1]
        if not lines or (old := text.indentation(statement)) == indent:
            return lines
        return [shift_line(line, old, indent) if line.strip() else "" for line in lines]

    def _orphans(self, statement: ast.stmt, lines: list[str], indent: str) -> list[str]:
        """The comments within a statement that its new text has lost."""
        own = self.text.comments_between(self.text.start(statement), self.text.end_with_tail(statement))
        if not own:
            return []
        lost = Counter(own) - Counter(comments_of("\n".join(lines).replace(STRING_BREAK, " ")))
        return [indent + comment for comment in lost.elements()]

    def statement(self, statement: ast.stmt, indent: str, names: Names, returns: bool = False) -> list[str]:
        lines = self.lines(self.edits.before.get(statement, []), indent, names)
        guard = self.edits.guarded.get(statement)
        if guard is None:
            return lines + self._own_lines(statement, indent, names, returns)
        inner = indent
        for header in guard.headers:
            lines += self.lines([header], inner, names)
            inner += self.text.step
        lines += self._own_lines(statement, inner, names, returns) or [f"{inner}pass"]
        if guard.otherwise:
            lines += self.lines([Block("else:", list(guard.otherwise))], indent, names)
        return lines

    def _own_lines(self, statement: ast.stmt, indent: str, names: Names, returns: bool) -> list[str]:
        edits = self.edits
        if statement in edits.stubbed:
            return self._stub(statement, indent, names)
        if statement in edits.unwrapped:
            return self._unwrapped(statement, indent, names)
        if statement in self.expressions.touched and statement not in edits.replaced and any(inner_blocks(statement)):
            return self._compound(statement, indent, names)
        tail = self.text.tail(statement)
        if statement in edits.expanded:
            lines = self.lines(list(edits.expanded[statement]), indent, names)
            if lines and ";" not in tail.partition("#")[0]:
                lines[-1] += tail
        else:
            lines = (self._rendered(statement, indent, names, returns) + tail).split("\n")
        return self._orphans(statement, lines, indent) + lines

    def _rendered(self, statement: ast.stmt, indent: str, names: Names, returns: bool) -> str:
        original, old = self.text.of(statement), self.text.indentation(statement)
        if returns:
            new = f"return {self.expressions.operand_of_return(statement, names)}"
        else:
            new = self.expressions.render(statement, names)
        new = shift(realigned(original, new, old), old, indent)
        return indent + new if new == original else wrapped(indent + new, indent, self.text.step, original)

    def _stub(self, statement: ast.stmt, indent: str, names: Names) -> list[str]:
        """The statement as a comment, and after the last of its block a `raise`."""
        text = self.text
        old = text.of(statement).replace(STRING_BREAK, "\n") + text.tail(statement)
        kept = [f"{indent}# {line}".rstrip() for line in shift(old, text.indentation(statement), "").split("\n")]
        message = self.edits.stubbed[statement]
        return kept + self.lines([f'raise NotImplementedError("{message}")'] if message else [], indent, names)

    def _unwrapped(self, statement: ast.stmt, indent: str, names: Names) -> list[str]:
        """The block that stays, after the comments of the rest."""
        text, block = self.text, self.edits.unwrapped[statement]
        first = last = text.end(statement)
        if block:
            first = text.lead_start(block[0]) if text.begins_line(block[0]) else text.start(block[0])
            last = text.end_with_tail(block[-1])
        around = text.comments_between(text.start(statement), first)
        around += text.comments_between(last, text.end_with_tail(statement))
        lines = self.block(block, indent, names)
        if lines and not lines[0].strip():  # Its blank lines and those above the header would add up.
            lines.insert(0, _GAP)
        return [indent + comment for comment in around] + lines

    def _compound(self, statement: ast.stmt, indent: str, names: Names) -> list[str]:
        text, old = self.text, self.text.indentation(statement)
        spans = self.expressions.spans(statement, names)
        for handler in getattr(statement, "handlers", ()):
            spans += self.expressions.spans(handler, names)
        spans += [span for block in inner_blocks(statement) for span in self._block_spans(statement, block, old, names)]
        new = text.spliced(text.start(statement), text.end_with_tail(statement), spans)
        if self._leftovers.is_hollow(statement, new):
            return [indent + comment for comment in comments_of(new)]
        return (indent + shift(new, old, indent)).split("\n")

    def _block_spans(self, statement: ast.stmt, block: list[ast.stmt], old: str, names: Names) -> list[Span]:
        text, first = self.text, block[0]
        members = self.edits.members.get(statement, []) if isinstance(statement, ast.ClassDef) else []
        if not members and self.expressions.touched.keys().isdisjoint(block):
            return []
        start, end = text.start(first), text.end_with_tail(block[-1])
        if text.source.startswith("elif", start):
            return [(text.line_start(start), end, "\n".join(self._elif(first, old, names)))]
        has_own_lines = text.begins_line(first)
        indent = text.indentation(first) if has_own_lines else old + text.step
        lines = self._with_members(block, members, indent, names)
        if has_own_lines and isinstance(statement, ast.If) and block is statement.orelse and not _has_code(lines):
            header = text.line_start(text.lead_start(first) - 1)
            if text.source[header : text.line_end(header)].strip() == "else:":  # It goes, and its comments stay.
                return [(header - 1, end, "".join(f"\n{old}{comment}" for comment in comments_of("\n".join(lines))))]
        lines = _or_pass(lines, indent)
        if has_own_lines:
            return [(text.lead_start(first), end, "\n".join(lines))]
        if len(lines) == 1 and not members:
            return [(start, end, lines[0].lstrip())]
        return [(len(text.source[:start].rstrip()), end, "\n" + "\n".join(lines))]

    def _with_members(self, block: list[ast.stmt], members: list[Line], indent: str, names: Names) -> list[str]:
        """A class's new attributes follow its docstring, and its new methods come last."""
        attributes = self.lines([member for member in members if isinstance(member, str)], indent, names)
        methods = self.lines([member for member in members if not isinstance(member, str)], indent, names)
        if not attributes:
            return self.block(block, indent, names) + methods
        cut = int(is_bare_string(block[0]))
        docstring, rest = self.block(block[:cut], indent, names), self.block(block[cut:], indent, names)
        return [*docstring, _GAP, *attributes, _GAP, *rest, *methods]

    def _elif(self, branch: ast.stmt, indent: str, names: Names) -> list[str]:
        if branch not in self.edits.unwrapped and branch not in self.edits.stubbed:
            return self.statement(branch, indent, names)
        inner = indent + self.text.step
        return [f"{indent}else:", *_or_pass(self.statement(branch, inner, names), inner)]

    def lines(self, lines: list[Line], indent: str, names: Names) -> list[str]:
        result: list[str] = []
        for at, line in enumerate(lines):
            if isinstance(line, str):
                result += self._new_line(line, indent, names)
            elif isinstance(line, Block):
                inner = indent + self.text.step
                result += self._new_line(line.header, indent, names)
                result += _or_pass(self.lines(line.body, inner, names), inner)
            elif isinstance(line, Method):
                result += [_GAP, *self._method(line, indent)]
            elif isinstance(line, NewClass):
                result += self._class(line, indent, names)
            else:
                unset = [result.pop()] if at > 0 and _is_unset(lines[at - 1]) else []
                follows = at > len(unset) and isinstance(lines[at - 1 - len(unset)], ast.stmt)
                result += self._moved(line, indent, names, follows, unset)
        return result

    def _new_line(self, template: str, indent: str, names: Names) -> list[str]:
        step = self.text.step
        if template.startswith("\t"):
            indent += step
        new = self.expressions.expand(template.lstrip("\t"), names, self.text.quote)
        new = hanging(f"({new})" if breaks_outside_brackets(new) else new, indent, step)
        return wrapped(indent + new, indent, step).split("\n")

    def _class(self, model: NewClass, indent: str, names: Names) -> list[str]:
        self.expressions.own_model = model_mark(model.instance_name)
        lines = self.lines([Block(f"class {model.name}({model.base}):", model.members)], indent, names)
        self.expressions.own_model = ""
        gap = _GAP if indent else _GAP * 2
        return [gap, *lines, gap]

    def _moved(self, statement: ast.stmt, indent: str, names: Names, follows: bool, unset: list[str]) -> list[str]:
        """A statement in its new place. It keeps the blank lines above it if it `follows` another that moved.

        The line that unsets its locals goes below its comments.
        """
        returns = statement is self._returned
        if (text := self.expressions.texts[statement]) is not self.text:
            other = Blocks(self.expressions, text)
            other._returned = self._returned
            return other._moved(statement, indent, names, follows, unset)
        own = unset + self.statement(statement, indent, names or _INSIDE, returns)
        if statement in self._commented:
            return own
        self._commented.add(statement)
        heading = self._string(self._leftovers.heading.get(statement), indent, names)
        note = self._string(self._leftovers.note.get(statement), indent, names)
        lead = self._moved_lead(statement, indent, (follows and not returns) or bool(heading))
        return heading + lead + (note + own if returns else own + note)

    def _moved_lead(self, statement: ast.stmt, indent: str, keeps_blanks: bool) -> list[str]:
        above = [line.lstrip() for line in self._lead(statement, indent) if not _FIXED_COMMENT.match(line)]
        return [indent + line if line else _GAP for line in above] if keeps_blanks or any(above) else []

    def _string(self, string: ast.stmt | None, indent: str, names: Names) -> list[str]:
        return self._moved_lead(string, indent, True) + self.statement(string, indent, names) if string else []

    def _method(self, method: Method, indent: str) -> list[str]:
        names, inner = method.names or _INSIDE, indent + self.text.step
        lines = self.lines([f"@{decorator}" for decorator in method.decorators], indent, {})
        lines += self._new_line(f"def {method.name}({', '.join(['self', *method.parameters])}):", indent, {})
        outer, self._returned = self._returned, method.returns
        body = self.lines(method.body, inner, names)
        self._returned = outer
        return lines + _or_pass(body, inner)


def _is_unset(line: Line) -> bool:
    return isinstance(line, str) and bool(_UNSET.fullmatch(line))


def _or_pass(lines: list[str], indent: str) -> list[str]:
    """The lines as a body: with no gap at either end, and with a statement."""
    while lines and lines[0].startswith(_GAP):
        lines.pop(0)
    while lines and lines[-1].startswith(_GAP):
        lines.pop()
    return lines if _has_code(lines) else [*lines, f"{indent}pass"]


def _has_code(lines: list[str]) -> bool:
    return any(line.strip(_GAP).strip() and not line.lstrip().startswith("#") for line in lines)


def _close_gaps(text: str) -> str:
    def close(run: re.Match[str]) -> str:
        lines = run[0].split("\n")
        wanted = max(line.count(_GAP) for line in lines)
        # The run begins and ends with a line break. Blank lines that a gap parts were not together in the source.
        stretches = groupby(lines[1:-1], key=lambda line: _GAP in line)
        present = max((len(list(blanks)) for is_gap, blanks in stretches if not is_gap), default=0)
        return "\n" * (1 + max(wanted, min(2, present)))

    return _GAP_LINE.sub("", _GAP_RUN.sub(close, text))
