"""A file's bytes as the plain text that the engine works on, and the way back to the file's own form."""

from __future__ import annotations

import codecs
import difflib
import tokenize
from collections import Counter
from dataclasses import dataclass

from migrator.findings import Code, Finding
from migrator.read.syntax import syntax_finding

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


@dataclass(frozen=True)
class Source:
    """`text` is `data` decoded, with "\\n" line ends and no byte-order mark."""

    path: str
    data: bytes
    encoding: str
    text: str

    @property
    def header(self) -> str:
        """What the file says of its Python outside `text`, as the first lines of a script would."""
        return ""

    def fault(self, text: str) -> Finding | None:
        """Why `text`, this file's code, does not parse."""
        return syntax_finding(self.path, text)

    def can_hold(self, text: str) -> bool:
        """Whether `text`, once written in this file's form, reads back the same."""
        try:
            written = decode(self.path, self.encode(text))
        except UnicodeError:
            return False
        return isinstance(written, Source) and written.text.rstrip("\n") == text.rstrip("\n")

    def obstacle(self, text: str) -> str | None:
        """Why `text` cannot be written to this file, and what to do; None if it can."""
        if self.can_hold(text):
            return None
        return f"its encoding, {self.encoding}, cannot hold the new text; save it as UTF-8"

    def shown(self) -> str:
        """The code as its author sees it, line for line with `text`."""
        return self.text

    def encode(self, text: str) -> bytes:
        """`text` in this file's form. Lines that did not change keep their bytes.

        Raises UnicodeEncodeError if the file's encoding lacks a character of `text`.
        """
        if text == self.text:
            return self.data
        if self.text and not self.text.endswith("\n"):
            text = text.removesuffix("\n")
        mark = codecs.BOM_UTF8 if self.encoding == "utf-8-sig" else b""
        encoding = "utf-8" if mark else self.encoding
        body = self.data[len(mark) :]
        old_lines = body.splitlines(keepends=True)
        endings = Counter(filter(None, map(_ending, old_lines if b"\r" in body else ())))
        usual = max(endings, key=endings.__getitem__, default=b"\n")

        def uniform(plain: str) -> bytes:
            return plain.replace("\n", usual.decode()).encode(encoding)

        if uniform(self.text) != body:  # Mixed line ends, or an encoding with two spellings of a character.
            new_lines = [uniform(line) for line in split_lines(text)]
            matcher = difflib.SequenceMatcher(None, split_lines(self.text), split_lines(text), autojunk=False)
            for kind, old, old_end, new, new_end in matcher.get_opcodes():
                for was, index in zip(old_lines[old:old_end], range(new, new_end), strict=False):
                    if kind == "equal":
                        new_lines[index] = was
                    elif _ending(was) and _ending(new_lines[index]):
                        new_lines[index] = new_lines[index].rstrip(b"\r\n") + _ending(was)
            for index in range(1, len(new_lines)):
                if new_lines[index] == b"\n" and new_lines[index - 1].endswith(b"\r"):
                    new_lines[index] = b"\r\n"  # Or the two would read as one line end.
            spliced = b"".join(new_lines)
            if _plain(spliced.decode(encoding, "replace")) == text:  # Not so in an encoding with shift states.
                return mark + spliced
        return mark + uniform(text)


def decode(path: str, data: bytes) -> Source | Finding:
    """Decode as Python does: by the byte-order mark or the coding line, else as UTF-8."""

    def unreadable(message: str, line: int = 1, column: int = 1) -> Finding:
        return Finding(path, line, column, Code.UNREADABLE.value, message)

    if data.startswith(_WIDE_MARKS):
        return unreadable("this file is UTF-16 or UTF-32, which Python cannot run; save it as UTF-8")
    if b"\0" in data:
        return unreadable("this file is binary (it holds NUL bytes), not Python source; rename or --exclude it")
    # The coding line is ASCII. Other bytes on the first two lines are judged below, with their position.
    head = [line if line.isascii() else _ascii_part(line) for line in data.splitlines(keepends=True)[:2]]
    try:
        encoding, _ = tokenize.detect_encoding(iter(head).__next__)
        return Source(path, data, encoding, _plain(data.decode(encoding)))
    except UnicodeDecodeError as error:
        lines = (error.object[: error.start] + b"?").splitlines()
        return unreadable(
            f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding}; save the file as UTF-8, "
            "or name its encoding in a first line such as `# coding: latin-1`",
            len(lines),
            len(lines[-1]),
        )
    except (SyntaxError, LookupError, UnicodeError) as error:
        return unreadable(f"the coding line cannot be used ({error}); correct it")


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, a form feed or U+2028 ends no line, as in Python source."""
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])


def _ascii_part(line: bytes) -> bytes:
    mark = codecs.BOM_UTF8 if line.startswith(codecs.BOM_UTF8) else b""
    return mark + line.decode("ascii", "ignore").encode()


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _ending(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]
