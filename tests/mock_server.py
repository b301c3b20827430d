"""A scripted OpenAI-compatible server on the loopback address."""

import asyncio
import json
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Response:
    body: object
    """JSON, or bytes that are sent as they are. ``None`` drops the connection."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0


def completion(answer, finish=None, **message):
    """A response that says a text, or makes calls given as ``(name, arguments)``."""
    if isinstance(answer, list):
        message["tool_calls"] = [
            {
                "id": f"c{place}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": given if isinstance(given, str) else json.dumps(given),
                },
            }
            for place, (name, given) in enumerate(answer, 1)
        ]
    choice = {
        "index": 0,
        "finish_reason": finish or ("tool_calls" if isinstance(answer, list) else "stop"),
        "message": {
            "role": "assistant",
            "content": None if isinstance(answer, list) else answer,
            **message,
        },
    }
    return Response({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}})


def failure(status, message="It failed.", code=None, **headers):
    """An error response. Underscores in header names become hyphens."""
    sent = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Response({"error": {"message": message, "code": code}}, status, sent)


def last_user_text(request):
    return next(m["content"] for m in reversed(request["messages"]) if m["role"] == "user")


class MockServer:
    """``with MockServer(script) as server``, then use ``server.url``.

    ``script`` is a function from a request's body to an answer, or a list of answers whose last
    one repeats. An answer is a ``Response``, or whatever ``completion`` takes. ``pages`` maps
    a path to the handler of its GET requests.
    """

    def __init__(self, script, delay=0.0, tls=None, pages=None):
        self.script, self.tls, self.pages = script, tls, pages or {}
        self.delay = delay
        self.requests, self.headers, self.times = [], [], []
        self.most_at_once = self._at_once = 0

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=1 << 26)
        app.router.add_post("/v1/chat/completions", self._answer)
        app.router.add_post("/v1/responses", self._answer)
        app.router.add_post("/v1/embeddings", self._answer)
        app.add_routes(web.get(path, handler) for path, handler in self.pages.items())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        self.url = f"http{'s' * bool(self.tls)}://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024, ssl_context=self.tls).start()

    async def _stop(self):
        await self._runner.cleanup()
        abandoned = asyncio.all_tasks() - {asyncio.current_task()}
        for task in abandoned:
            task.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)

    async def _answer(self, request):
        body = await request.json()
        self.requests.append(body)
        self.headers.append(dict(request.headers))
        self.times.append(time.monotonic())
        script = self.script
        answer = (
            script(body) if callable(script) else script[min(len(self.requests), len(script)) - 1]
        )
        answer = answer if isinstance(answer, Response) else completion(answer)
        self._at_once += 1
        self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            await asyncio.sleep(self.delay + answer.delay)
        finally:
            self._at_once -= 1
        if answer.body is None:
            request.transport.close()
        data = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        return web.Response(body=data, status=answer.status, headers=answer.headers)
