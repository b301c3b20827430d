"""Inputs and outputs at URLs give what the same files give."""

import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import fsspec
import pytest

import callwright
from callwright.errors import CallwrightError

pytestmark = pytest.mark.filterwarnings("ignore::callwright.errors.InputWarning")


@pytest.fixture
def memory(site):
    """A URL under which ``in`` holds the site's inputs."""
    root, system = f"memory://{uuid4().hex}", fsspec.filesystem("memory")
    system.pipe({f"{root}/in/{name}": data for name, data in site.files(site.inputs).items()})
    yield root
    system.rm(root, recursive=True)


def held(url):
    system = fsspec.filesystem("memory")
    return {name.rpartition("/")[2]: system.cat(name) for name in system.find(url)}


@pytest.fixture
def server(site, monkeypatch):
    """Its host and port, and the files that it serves to those who give the password."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    files = {f"/{name}": data for name, data in site.files(site.inputs).items()}

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            path, body = self.path.partition("?")[0], b""
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers["Authorization"] != f"Basic {b64encode(b'me:hunter2').decode()}":
                status = 401
            elif self.command == "PUT":
                status, files[path] = 201, sent
            else:
                status, body = (200, files[path]) if path in files else (404, b"")
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{running.server_port}", files
        running.shutdown()


@pytest.mark.parametrize("given", ["in", "in/", "in/*.jsonl"])
def test_a_folder_or_glob_is_read_and_a_file_written_with_its_rejects(site, memory, given):
    local = callwright.dedup(site.inputs, site.outputs / "rows.jsonl.gz")
    made = callwright.dedup(f"{memory}/{given}", f"{memory}/out/rows.jsonl.gz")
    files = held(f"{memory}/out")
    assert files.keys() == site.files().keys() and made.removed == local.removed
    assert files["rows.jsonl.gz"] == site.files()["rows.jsonl.gz"]
    assert made.rejects_file == f"{memory}/out/rows.rejects.jsonl"
    callwright.dedup(f"{memory}/in/0.jsonl", f"{memory}/out/rows.jsonl.gz")
    assert list(held(f"{memory}/out")) == ["rows.jsonl.gz"]


def test_every_long_verb_writes_to_a_url(cli, site, memory, model):
    for verb, *more in (
        ["audit", "--fix"],
        ["decontaminate", "--against", f"{memory}/in/2.jsonl", "--no-semantic"],
        ["tokenize", "--model", model, "--chat-template", "builtin"],
        ["build"],
    ):
        here = cli(verb, site.inputs, "-o", site.outputs / verb / "made", *more)
        there = cli(verb, site.inputs, "-o", f"{memory}/{verb}/made", *more)
        assert there.status == here.status < 2, there.err
        expected = site.files(site.outputs / verb)
        assert held(f"{memory}/{verb}") == {n.rpartition("/")[2]: d for n, d in expected.items()}


def test_a_url_output_replaces_neither_an_input_nor_a_stranger(site, memory):
    before = held(memory)
    with pytest.raises(CallwrightError, match="would replace an input"):
        callwright.dedup(f"{memory}/in", f"{memory}/in/0.jsonl")
    with pytest.raises(CallwrightError, match="not an earlier output"):
        callwright.build(site.inputs, f"{memory}/in")
    assert held(memory) == before


def test_a_file_url_is_a_path(site):
    target = site.outputs / "two words.jsonl"
    made = callwright.dedup(site.inputs.as_uri(), target.as_uri())
    assert target.is_file() and made.rejects_file == site.outputs / "two words.rejects.jsonl"


def test_http_is_read_and_written_and_its_secrets_stay_out(cli, site, server):
    place, files = server
    urls = [f"http://me:hunter2@{place}/{n}.jsonl?signature=hunter2" for n in range(6)]
    callwright.dedup(site.inputs, site.outputs / "rows.jsonl")
    said = [
        cli("dedup", *urls, "-o", f"http://me:hunter2@{place}/rows.jsonl", *more)
        for more in ([], ["--json"])
    ]
    assert files["/rows.jsonl"] == site.files()["rows.jsonl"] and "/rows.rejects.jsonl" in files
    said.append(cli("build", *urls, "-o", site.outputs / "set"))
    assert [ran.status for ran in said] == [0, 0, 0]
    for url, cause in (
        (f"http://me:hunter2@{place}/none.jsonl", "no such file"),
        (f"http://you:hunter2@{place}/0.jsonl?signature=hunter2", "401"),
        ("nothing://bucket/rows.jsonl", "not known"),
    ):
        said.append(ran := cli("audit", url))
        assert ran.status == 2 and cause in ran.err
    assert not any("hunter2" in ran.out + ran.err for ran in said)
    assert not any(b"hunter2" in data for data in (*files.values(), *site.files().values()))
