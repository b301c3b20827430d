"""Nothing needs ``fork``, a POSIX-only call or a UTF-8 locale."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT, call, chat, read_jsonl, tool, write_jsonl

POSIX_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"}
POSIX_NAMES = re.compile(
    r"os\.(fork\w*|register_at_fork|killpg|gete?[ug]id|[gs]etpgid|setsid|sched_\w+|p(read|write)v?"
    r"|mkfifo|uname|nice|sysconf|statvfs|getloadavg|wait[34]|fchown|chown|posix_\w+|fdatasync"
    r"|O_(NOFOLLOW|NONBLOCK|CLOEXEC|DIRECTORY))"
    r"|signal\.(SIG(KILL|HUP|PIPE|ALRM|QUIT|USR\d|CHLD|STOP|CONT|XFSZ)|alarm|setitimer|pthread_\w+)"
    r"|\w+\.add_signal_handler|socket\.AF_UNIX"
)
GUARD = re.compile(r"sys\.platform|os\.name|hasattr\(|ImportError|AttributeError|NotImplementedErr")
SOURCES = sorted((ROOT / "src").rglob("*.py"))

COMMANDS = [
    "convert données.jsonl -o récords.jsonl",
    "convert récords.jsonl --to hermes -o -",
    "audit données.jsonl --all",
    "audit données.jsonl --json",
    "audit données.jsonl --fix -o réparé.jsonl --json",
    "show données.jsonl",
    "stats données.jsonl",
    "stats données.jsonl --json",
    "tools données.jsonl -o outils-é.json --json",
    "graph outils-é.json -o graphe-é.json --json",
    "dedup données.jsonl -o unique-é.jsonl --json",
    "decontaminate stored/rows.jsonl --against données.jsonl -o propre-é.jsonl --json",
    "split données.jsonl -o tranché --json",
    "bench données.jsonl -o banc-é --json",
    "init stored/rows.jsonl -o recette-é.toml",
    "build folder -o bâti --json",
    "report bâti -o rapport-é.html --json",
    "score stored/episodes -o jugé.jsonl --json",
    "compare stored/episodes jugé.jsonl",
    "rule CALL005",
    "demo -o démo",
]
DRIVER = """
import json, os, sys
if sys.argv[2] == "bare":
    for name in ("fork", "sched_getaffinity"):
        vars(os).pop(name, None)
from callwright.cli import main
for line in json.loads(sys.argv[1]):
    # The words arrive as the system would pass them on.
    words = [os.fsdecode(word.encode()) if os.name == "posix" else word for word in line.split()]
    assert main(words) == 0, ascii(line)
"""


def unguarded(tree):
    """The POSIX-only names that are used outside any function that tests for them."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.If | ast.Try) and (
            GUARD.search(ast.unparse(node))
        ):
            continue
        match node:
            case ast.Attribute(ast.Name(owner), name) if POSIX_NAMES.fullmatch(f"{owner}.{name}"):
                yield name
            case ast.alias(name) | ast.ImportFrom(name) if name in POSIX_MODULES:
                yield name
            case ast.Call(ast.Attribute(attr="get_context"), [ast.Constant("fork")]):
                yield "fork"
            case ast.keyword("preexec_fn" as name):
                yield name
        yield from unguarded(node)


def test_every_posix_call_has_a_fallback():
    careless = "import fcntl\ndef f():\n os.fork()\ndef g():\n if hasattr(os, 'nice'): os.nice(1)"
    assert list(unguarded(ast.parse(careless))) == ["fcntl", "fork"]
    suspect = re.compile("|".join((POSIX_NAMES.pattern, *POSIX_MODULES, "fork", "preexec_fn")))
    texts = {path: text for path in SOURCES if suspect.search(text := path.read_text("utf-8"))}
    found = {path.name: list(unguarded(ast.parse(text))) for path, text in texts.items()}
    assert {name: names for name, names in found.items() if names} == {}


def test_text_is_never_opened_without_an_encoding():
    """Covers the code that the runs below do not reach."""
    careless = re.compile(
        r"\.read_text\(\)|(?<![\w.])open\([\w.]+(, \"[rwax]\")?\)|\.open\((\"[rwax]\")?\)"
        r"|\.write_text\((?!.*utf-8).*\)$",
        re.MULTILINE,
    )
    assert careless.search("path.write_text(text)") and careless.search("with open(name) as file")
    found = [hit[0] for path in SOURCES for hit in careless.finditer(path.read_text("utf-8"))]
    assert found == []


@pytest.mark.parametrize(
    ("system", "settings"),
    [
        ("whole", {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}),
        ("bare", {"PYTHONIOENCODING": "cp1252"}),
    ],
    ids=["an ASCII locale", "cp1252 and no fork"],
)
def test_the_verbs_run_on_other_systems(system, settings, tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "0.1.0", tmp_path / "stored")
    tides = [tool("tides", "Les marées d’un port, 潮汐.", port="string")]
    ports = ("東京", "Málaga", "मुंबई")
    rows = [chat(f"Tides at {port}? 🌊", [call(port=port)], tides) for port in ports]
    write_jsonl(tmp_path / "données.jsonl", [*rows, rows[0]])
    (tmp_path / "folder").mkdir()
    shutil.copy(tmp_path / "données.jsonl", tmp_path / "folder")
    strict = ("-X", "utf8=0", "-X", "warn_default_encoding")
    command = [sys.executable, *strict, "-c", DRIVER, json.dumps(COMMANDS), system]
    ran = subprocess.run(command, cwd=tmp_path, env=os.environ | settings, capture_output=True)
    said = ran.stderr.decode(errors="replace")
    assert ran.returncode == 0, said[-3000:]
    assert "'encoding' argument not specified" not in said
    printed = ran.stdout.decode()
    assert "Tides at 東京? 🌊" in printed and "données.jsonl" in printed and "\\udc" not in printed
    assert read_jsonl(tmp_path / "récords.jsonl")[0]["origin"]["source"] == "données"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_text_gets_advice(cli, tmp_path):
    ran = cli("init", os.fsdecode(b"caf\xe9.jsonl"), "-o", tmp_path / "recipe.toml")
    assert ran.status == 2 and "rename the file" in ran.err
