import sys

import pytest

from migrator.cli import progress


@pytest.fixture
def shown_at(monkeypatch, capsys):
    """What standard error gets when a text is shown at each of these seconds."""

    def show_all(texts, is_terminal):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
        monkeypatch.setattr(progress.time, "monotonic", lambda: now)
        now = 0
        with progress.progress_line() as show:
            for second, text in texts.items():
                now = second
                show(text)
        return capsys.readouterr().err

    return show_all


def test_a_terminal_gets_one_line_that_is_wiped(shown_at):
    assert shown_at({0.1: "early", 1: "long", 2: "b"}, is_terminal=True) == "\rlong\rb   \r    \r"


def test_a_log_gets_a_line_now_and_then(shown_at):
    assert shown_at({1: "a", 16: "b", 20: "c", 32: "d"}, is_terminal=False) == "b\nd\n"
