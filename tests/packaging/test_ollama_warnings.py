import pytest
from aiohttp import web
from mock_server import MockServer, completion
from support import call, chat, tool, write_jsonl

PLAIN = tool(days="integer", port="string")
UNSORTED = tool(port="string", days="integer")
BOUNDED = tool(stay={"type": "object", "properties": {"days": {"type": "integer", "minimum": 1}}})
LONG = tool("tides", "Tide times. " * 1500, port="string")


@pytest.mark.parametrize(
    ("offered", "fingerprint", "warning"),
    [
        (BOUNDED, "fp_ollama", "drops minimum from tides"),
        (UNSORTED, "fp_ollama", "sorts the parameters of tides"),
        (LONG, "fp_ollama", "does not fit its context (by default 4,096 tokens)"),
        (PLAIN, "fp_ollama", None),
        (BOUNDED, "b9222", None),
    ],
)
def test_eval_warns_once_of_what_ollama_changes(offered, fingerprint, warning, tmp_path, cli):
    rows = [chat(f"Tides {n}?", [call(port="Cork")], [offered]) for n in range(3)]
    response = completion([("tides", {"port": "Cork"})])
    response.body["system_fingerprint"] = fingerprint
    with MockServer([response]) as server:
        bench, run = write_jsonl(tmp_path / "rows.jsonl", rows), tmp_path / "run"
        ran = cli("eval", bench, "--model", "m", "--base-url", server.url, "-o", run)
    said = " ".join(ran.err.split())
    assert ran.status == 0
    assert said.count(warning or "Ollama") == bool(warning)


def test_the_context_size_is_asked_for_with_the_key(tmp_path, cli, monkeypatch):
    async def running(request):
        if request.headers.get("Authorization") != "Bearer gateway-key":
            raise web.HTTPUnauthorized
        return web.json_response({"models": [{"name": "m:latest", "context_length": 2048}]})

    monkeypatch.setenv("GATEWAY_KEY", "gateway-key")
    bench = write_jsonl(tmp_path / "rows.jsonl", [chat("Tides?", [call(port="Cork")], [LONG])])
    response = completion([("tides", {"port": "Cork"})])
    response.body["system_fingerprint"] = "fp_ollama"
    with MockServer([response], pages={"/api/ps": running}) as server:
        served = "--model", "m", "--base-url", server.url, "--api-key-env", "GATEWAY_KEY"
        ran = cli("eval", bench, *served, "-o", tmp_path / "run")
    assert "does not fit its context (2,048 tokens)" in " ".join(ran.err.split())
