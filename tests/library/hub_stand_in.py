"""The hub's upload protocol on loopback, as huggingface_hub speaks it with Xet switched off."""

import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

TOKEN = "hf_stand_in_token"
COMMIT = "c" * 40


def start():
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Hub)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.files, server.blobs, server.private, server.failure = {}, {}, None, None
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


class _Hub(BaseHTTPRequestHandler):
    """One dataset, which exists once ``private`` is not None."""

    def do_GET(self):
        siblings = [{"rfilename": name} for name in self.server.files]
        info = {"id": "acme/shop", "sha": COMMIT, "siblings": siblings}
        self.reply(200, info | {"private": self.server.private})

    def do_PUT(self):
        body = self.body()
        self.server.blobs[hashlib.sha256(body).hexdigest()] = body
        self.reply(200, {})

    def do_POST(self):
        hub, path, body = self.server, urlsplit(self.path).path, self.body()
        if self.headers["authorization"] != f"Bearer {TOKEN}":
            return self.reply(401, {"error": f"Invalid {self.headers['authorization']}"})
        match path:
            case "/api/repos/create":
                asked, exists = json.loads(body), hub.private is not None
                assert (asked["type"], asked["organization"]) == ("dataset", "acme")
                if not exists:
                    hub.private = asked.get("private") or asked.get("visibility") == "private"
                self.reply(409 if exists else 200, {"url": f"{hub.url}/datasets/acme/shop"})
            case "/api/validate-yaml":
                self.reply(200, {})
            case "/api/datasets/acme/shop/preupload/main":
                self.reply(200, {"files": [_mode(f["path"]) for f in json.loads(body)["files"]]})
            case "/datasets/acme/shop.git/info/lfs/objects/batch":
                upload = {"actions": {"upload": {"href": f"{hub.url}/blob"}}}
                self.reply(200, {"objects": [o | upload for o in json.loads(body)["objects"]]})
            case "/api/datasets/acme/shop/commit/main" if not hub.failure:
                for line in map(json.loads, body.splitlines()[1:]):
                    self.apply(line["key"], **line["value"])
                url = f"{hub.url}/datasets/acme/shop/commit/{COMMIT}"
                self.reply(200, {"commitUrl": url, "commitOid": COMMIT})
            case _:
                self.reply(400, {"error": hub.failure or path})
        return None

    def apply(self, key, path, content=None, oid=None, **_):
        if key == "deletedFile":
            del self.server.files[path]
        else:
            self.server.files[path] = self.server.blobs[oid] if oid else base64.b64decode(content)

    def body(self):
        return self.rfile.read(int(self.headers["content-length"]))

    def reply(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _mode(path):
    mode = "lfs" if path.endswith(".parquet") else "regular"
    return {"path": path, "uploadMode": mode, "shouldIgnore": False}
