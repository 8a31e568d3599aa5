"""A reward over HTTP."""

import asyncio
import base64
import hmac
import ipaddress
import socket
from contextlib import suppress

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from capwap_eval._base.errors import CLEAR_ERRORS, InputError
from capwap_eval._base.progress import announce
from capwap_eval._base.tables import printable
from capwap_eval._core.reward import Reward
from capwap_eval.adapters._gathering import Gatherer
from capwap_eval.adapters._requests import Body, Captions, Queries
from capwap_eval.adapters._samples import RequestReward

MOST_CONNECTIONS = 4096


def listen(host: str, port: int, has_token: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (has_token or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(f"Other machines could reach --host {host}. Set CAPWAP_SERVE_TOKEN to a secret first.")
        listener = socket.create_server(address[:2], family=family, backlog=MOST_CONNECTIONS)
    except (OSError, OverflowError, UnicodeError) as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error}). Choose another --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or else each reply waits 40 ms for its second half
    return listener


def serve(reward: Reward, listener: socket.socket, token: str, most_bytes: int) -> None:
    settings = uvicorn.Config(application(reward, token, most_bytes), log_level="warning")
    settings.limit_concurrency = MOST_CONNECTIONS
    uvicorn.Server(settings).run([listener])


def application(reward: Reward, token: str, most_bytes: int) -> Starlette:
    gatherer = Gatherer(RequestReward(reward))

    def route(path: str, kind: type[Body]) -> Route:
        async def answer(request: Request) -> JSONResponse:
            _check_sender(request, token)
            body = _parsed(await _read(request, most_bytes), kind)
            try:
                return JSONResponse(body.answered(await asyncio.wrap_future(gatherer.submit(body.samples()))))
            except CLEAR_ERRORS as error:
                announce(printable(f"error: {error}"))  # OpenRLHF only logs a refusal, and trains on
                raise HTTPException(422 if isinstance(error, InputError) else 500, printable(str(error))) from error

        return Route(path, answer, methods=["POST"])

    async def health(request: Request) -> JSONResponse:
        return JSONResponse({"status": "ok"})

    async def refusal(request: Request, error: Exception) -> JSONResponse:
        assert isinstance(error, HTTPException)
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    routes = [route("/reward", Captions), route("/get_reward", Queries), Route("/health", health)]
    return Starlette(routes=routes, exception_handlers={HTTPException: refusal})


def _check_sender(request: Request, token: str) -> None:
    """OpenRLHF sends no header of its own, but its client turns a password in the address into one."""
    if not token:
        if "origin" in request.headers:
            raise HTTPException(403, "A web page may not call a server that has no token. Set CAPWAP_SERVE_TOKEN.")
        return
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    given = value.encode("latin-1")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            given = base64.b64decode(given).partition(b":")[2]
    if not hmac.compare_digest(given, token.encode()):
        fix = "Send the server's token as 'Authorization: Bearer TOKEN', or as the password in its address."
        raise HTTPException(401, fix, {"WWW-Authenticate": "Bearer"})


async def _read(request: Request, most_bytes: int) -> bytearray:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most_bytes:
                raise HTTPException(413, f"A request may have {most_bytes:,} bytes. Send less, or raise --max-bytes.")
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut off.") from None
    return body


def _parsed(body: bytearray, kind: type[Body]) -> Body:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, fault["loc"]))[:200] or "The body"
        fix = f"Send a JSON object with lists under the keys {', '.join(kind.model_fields)}."
        raise HTTPException(422, f"{place}: {fault['msg'].removeprefix('Value error, ')}. {fix}") from None
