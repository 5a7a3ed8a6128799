"""Calls that go wrong before any server is asked."""

import subprocess
import sys

import pytest

from archiver.cli.main import invoke

LATIN_1 = b"m\xe4tt".decode(errors="surrogateescape")


@pytest.mark.parametrize(
    ("arguments", "what"),
    [
        (["status", "--table", LATIN_1], "--table"),
        (["move", "2018", f"--to={LATIN_1}"], "--to"),
        (["partition", LATIN_1, "--key", "clock"], "an argument"),
        (["init", "--primary-admin", f"password={LATIN_1}"], "--primary-admin"),
        ([LATIN_1], "an argument"),
    ],
    ids=range(5),
)
def test_an_argument_that_is_not_utf_8(capsys, arguments, what):
    assert invoke(arguments) == 2
    error = capsys.readouterr().err
    assert error.startswith(f"error: {what} is not UTF-8 text\n")
    assert "password" not in error


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["check", "--nonsense"], "--nonsense"),
        (["--nonsense", "check"], "--nonsense"),
        (["check", "a\nb|c"], "a b/c"),
        (["--config", "wrong.toml", "check"], "unknown key dns; did you mean dsn?"),
        (["--config", LATIN_1, "check"], "cannot read m\\xe4tt"),
    ],
    ids=range(5),
)
def test_a_check_that_cannot_start_says_so_to_the_monitor(
    capsys, monkeypatch, tmp_path, arguments, saying
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wrong.toml").write_text('[primary]\ndns = ""')
    assert invoke(arguments) == 3
    [line] = capsys.readouterr().out.splitlines()
    assert line.startswith("ARCHIVER UNKNOWN: ")
    assert saying in line


def test_a_table_called_check_is_no_monitor():
    assert invoke(["partition", "check", "--nonsense"]) == 2


def test_a_long_duration_that_is_wrong_at_its_end():
    # In a process of its own, since nothing else could stop a regular expression that runs away.
    call = [sys.executable, "-m", "archiver", "run", "--max-duration", "1 s  " * 40 + "!"]
    result = subprocess.run(call, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    assert "is not a duration" in result.stderr
