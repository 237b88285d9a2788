"""The reader of shell."""

import subprocess
import sys

import pytest

from charter.shell import commands, plain_commands, without_redirections


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("""a b\\ c "d $E"f 'g' "" "\\"\\q\"""", [["a", "b c", "d $Ef", "g", "", '"\\q']]),
        ("a && b > out c | d", [["a"], ["b", "c"], ["d"]]),
        ("if a; then f() { b; }; fi # it's\n(c)", [["a"], ["b"], ["c"]]),
        ('a "$(b "c d")" <(e)', [["a", '$(b "c d")', "<(e)"], ["b", "c d"], ["e"]]),
        ("cat <<END | sh\nit's $(a)\nEND\nb", [["cat"], ["sh"], ["a"], ["b"]]),
        ("export A='b c'; D=1; [ -f x ]", [["export", "A=b c"], [], ["[", "-f", "x", "]"]]),
        ("a \\\n  b\r\n\\rm c\r\n", [["a", "b"], ["rm", "c"]]),
        ("a; b 'c", [["a"], ["b"]]),
        ("", []),
    ],
)
def test_the_words_of_each_command(script, expected):
    assert [command.argv for command in commands(script)] == expected


def test_a_command_has_its_parts_and_their_places():
    script = "écho \udc80 && A='é 1' run ü 2> 'l g'; z"
    command = commands(script)[1]
    assert script[command.start : command.end] == command.text == "A='é 1' run ü 2> 'l g'"
    assert [word.value for word in command.assignments] == ["A=é 1"]
    assert [script[word.start : word.end] for word in command.words] == ["run", "ü"]
    assert [(each.operator, each.target.value) for each in command.redirections] == [(">", "l g")]


@pytest.mark.parametrize(
    "script",
    [
        "(a)",
        "{ a; }",
        "a `b`",
        "a <(b)",
        "a \"${x:-'$(b)'}\"",
        "a ${x:-`b`}",
        "a $\nb",
        "a\n\\; b",
        "a =~ b;c",
        "[ a && b ]",
        "a $'\\'; b #'",
        "a\n> b",
        "for a in b; do c; done",
    ],
)
def test_no_command_hides_in_a_plain_one(script):
    assert len(plain_commands(script)) != 1


@pytest.mark.parametrize(
    ("script", "expected"),
    [("a b >log 2>&1", "a b"), ("a > log b", "a > log b"), ("a >$x", "a >$x"), ("a 'b >c'", "a 'b >c'")],
)
def test_a_command_without_its_redirections(script, expected):
    assert without_redirections(script) == expected


def test_importing_it_does_not_load_the_grammar():
    program = "import sys, charter.shell; sys.exit('tree_sitter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
