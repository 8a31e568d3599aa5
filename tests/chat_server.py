"""A stand-in for an OpenAI-compatible server, on loopback. The fixture `chat_server` starts one.

`answer` is called with each `Request`. It returns the reply's text; or each first token's probability, of which the
likeliest is written; or a `Raw` response.
"""

import base64
import io
import json
import math
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


@dataclass
class Raw:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def error(status, message):
    return Raw(status, {"error": {"message": message}})


@dataclass
class Request:
    body: dict

    def _parts(self, kind):
        content = self.body["messages"][-1]["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return [part[kind] for part in parts if part["type"] == kind]

    @property
    def text(self):
        return "".join(self._parts("text"))

    @property
    def picture(self):
        urls = [part["url"] for part in self._parts("image_url")]
        return Image.open(io.BytesIO(base64.b64decode(urls[0].partition(",")[2]))) if urls else None


class ChatServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models = [{"id": "mock"}]  # or a Raw
        self.answer = lambda request: {"Yes": 0.75, "No": 0.25} if request.body.get("logprobs") else "A reply."
        self.key = None
        self.picture_tokens = 256
        self.requests = []  # for completions
        self.headers = []  # of every request

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def complete(self, request):
        self.requests.append(request)
        answer = self.answer(request)
        if isinstance(answer, Raw):
            return answer
        text = max(answer, key=answer.get) if isinstance(answer, dict) else answer
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop", "logprobs": None}
        if isinstance(answer, dict) and request.body.get("logprobs"):
            top = [{"token": token, "logprob": math.log(chance)} for token, chance in answer.items()]
            choice["logprobs"] = {"content": [{"token": text, "logprob": math.log(answer[text]), "top_logprobs": top}]}
        tokens = 20 + len(request.text) // 4 + self.picture_tokens * len(request._parts("image_url"))
        return Raw(200, {"model": request.body["model"], "choices": [choice], "usage": {"prompt_tokens": tokens}})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        models = self.server.models
        self._serve("/v1/models", lambda: models if isinstance(models, Raw) else Raw(200, {"data": models}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._serve("/v1/chat/completions", lambda: self.server.complete(Request(body)))

    def _serve(self, path, respond):
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        if self.server.key and self.headers["Authorization"] != f"Bearer {self.server.key}":
            response = error(401, f"Incorrect API key: {self.headers['Authorization']}")
        else:
            response = respond() if self.path == path else error(404, "Not found")
        data = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(data), "retry-after-ms": 1}
        try:
            self.send_response(response.status)
            for name, value in (headers | response.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:  # the client was stopped
            pass

    def log_message(self, *_):
        pass
