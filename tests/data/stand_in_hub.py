"""As much of the Hugging Face hub as the client libraries need, on loopback."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "c" * 40
ROUTE = re.compile(r"(?:/api)?(?:/datasets|/models)?/lab/(\w+)(?:/([\w-]+)/(\w+))?(?:/(.*))?")
REFUSALS = {"gated": (403, "GatedRepo"), "private": (401, "RepoNotFound")}


class Handler(BaseHTTPRequestHandler):
    """Repositories have the same files, unless given others. A name says how a download goes."""

    def answer(self):
        route = ROUTE.fullmatch(unquote(urlsplit(self.path).path))
        name, action, revision, path = route.groups("") if route else ("private", "", "", "")
        files = self.server.others.get(name, self.server.files)
        if name in REFUSALS:
            return self.refuse(*REFUSALS[name])
        if revision not in ("", "main", "v1", COMMIT):
            return self.refuse(404, "RevisionNotFound")
        if action == "resolve":
            if path not in files:
                return self.refuse(404, "EntryNotFound")
            return self.download(name, path, files[path])
        folders = {key.rpartition("/")[0] for key in files} - {""}
        entries = [
            {"type": "file", "path": key, "size": len(files[key]), "oid": key} for key in files
        ]
        entries += [{"type": "directory", "path": key, "oid": key} for key in folders]
        if action == "tree":
            deep = "recursive=true" in self.path.lower()
            found = [
                one
                for one in entries
                if one["path"].rpartition("/")[0] == path
                or (deep and one["path"].startswith(path) and one["path"] != path)
            ]
        elif action == "paths-info":
            asked = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
            found = [one for one in entries if one["path"] in asked]
        else:
            found = {
                "id": f"lab/{name}",
                "sha": COMMIT,
                "siblings": [{"rfilename": key} for key in files],
            }
        return self.send(200, json.dumps(found).encode())

    do_GET = do_HEAD = do_POST = answer

    def download(self, name, path, content):
        is_data = path.endswith(".parquet")
        headers = {"ETag": hashlib.sha1(content).hexdigest(), "X-Repo-Commit": COMMIT}
        if self.command == "GET":
            self.server.downloaded.add(f"{name}/{path}")
        if name == "hanging" and is_data and self.command == "GET":
            self.server.closing.wait()
            return
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            content = content[int(span[1]) : int(span[2] or len(content)) + 1]
        self.send(206 if span else 200, content, headers, short=name == "short" and is_data)

    def refuse(self, status, code):
        self.send(status, b"{}", {"X-Error-Code": code, "X-Repo-Commit": COMMIT})

    def send(self, status, content, headers=(), short=False):
        self.send_response(status)
        for item in (dict(headers) | {"Content-Length": len(content)}).items():
            self.send_header(*item)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if short else content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(files, **others):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.downloaded, server.closing = files, set(), threading.Event()
        server.others = others
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
