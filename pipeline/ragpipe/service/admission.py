"""Decides whose request this is. Every route that reads the index takes `Granted`."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ragpipe.service.guard import foreign
from ragpipe.service.keys import ANONYMOUS, Grant, Keys
from ragpipe.service.replies import CHAT, DIFY

_FORWARDING_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via", "cf-connecting-ip", "x-original-", "x-arr-")
_NEEDS_KEY = "Send a valid API key as `Authorization: Bearer KEY`."


async def _grant(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
) -> Grant:
    keys: Keys = request.app.state.keys
    path = request.scope["path"]
    # Dify and OpenAI's clients insist on sending some key, even to a server that has none.
    keyless = "authorization" not in request.headers or (not keys and path.startswith((CHAT, DIFY)))
    if keyless and request.app.state.local and not (keys and _is_forwarded(request)):
        if reason := foreign(request.headers):
            raise HTTPException(403, reason)
        return ANONYMOUS
    if bearer and (grant := keys.grant(bearer.credentials)):
        return grant
    # When an endpoint is registered, Dify reports a wrong key only if the status is 403.
    raise HTTPException(403 if bearer and path == DIFY else 401, _NEEDS_KEY, {"WWW-Authenticate": "Bearer"})


def _is_forwarded(request: Request) -> bool:
    """A bare `proxy_pass` of nginx adds no header, and is known only by its HTTP/1.0."""
    old_protocol: bool = request.scope["http_version"] == "1.0"
    return old_protocol or any(name.startswith(_FORWARDING_HEADERS) for name in request.headers)


Granted = Annotated[Grant, Depends(_grant)]
