"""Requests to a Qdrant server: retried within a bound, with errors put in words and the API key kept out of them."""

import os
import random
import re
import ssl
import time
import warnings
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

import httpx
from qdrant_client import QdrantClient
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from ragpipe.errors import ReplacedError, StoreError, UsageError
from ragpipe.network import is_loopback
from ragpipe.store.protocol import ReadOnlyError

T = TypeVar("T")

OLDEST_SERVER = (1, 19)
"""The first that takes an IDF corpus. Older ones ignore it in silence and give wrong scores."""

_FIRST_CONTACT_TIMEOUT = 4
_TIMEOUT = 30
_PASSING = (408, 425, 429, 500, 502, 503, 504)


class AlreadyThereError(StoreError):
    """Another client made the same thing first."""


class Connection:
    query_patience = 8.0
    write_patience = 120.0
    """Seconds for which a failing request is tried again."""

    def __init__(self, client: QdrantClient, address: str, key: str = "", probe: QdrantClient | None = None) -> None:
        self.address = address
        self.patience = self.query_patience
        self._client, self._key, self._probe = client, key, probe
        self._process = os.getpid()
        self._connect: Callable[[int], QdrantClient] = lambda _: client

    @classmethod
    def to(cls, url: str) -> "Connection":
        key = os.environ.get("QDRANT_API_KEY", "").strip()
        if not re.fullmatch("[ -~]*", key):
            raise UsageError("QDRANT_API_KEY holds characters that a key cannot have.")
        try:
            parts = urlsplit(url)
            if "@" in parts.netloc or parts.query or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise UsageError("Write the URL like http://localhost:6333, with any key in QDRANT_API_KEY.") from None
        trust = ssl.create_default_context() if parts.scheme == "https" else False

        local = is_loopback(parts.hostname)

        def client(timeout: int) -> QdrantClient:
            with warnings.catch_warnings():
                if local:
                    warnings.filterwarnings("ignore", "Api key is used with an insecure connection")
                return QdrantClient(
                    url=parts.geturl().rstrip("/"),
                    port=None,
                    api_key=key or None,
                    timeout=timeout,
                    check_compatibility=False,
                    # Only vectors are sent. This spares the client from searching every number for text to embed.
                    cloud_inference=True,
                    # Without its own limits, the client connects anew for each request to this machine.
                    limits=httpx.Limits(max_connections=32),
                    # Qdrant sends a compressed reply in pieces, and TCP then holds the last one back for 40 ms.
                    headers={"Accept-Encoding": "identity"},
                    verify=trust,
                    # A proxy is for other machines, and would be handed the documents.
                    trust_env=not local,
                )

        connection = cls(client(_TIMEOUT), url.rstrip("/"), key, client(_FIRST_CONTACT_TIMEOUT))
        connection._connect = client
        return connection

    def call(self, request: Callable[[QdrantClient], T]) -> T:
        """Every request that ragpipe makes can safely be repeated."""
        if self._process != os.getpid():
            # After a fork, parent and child would read each other's replies from the same sockets.
            self._process, self._client = os.getpid(), self._connect(_TIMEOUT)
        if probe := self._probe:
            self._check_version(self._retrying(lambda: probe.info().version, patience=1.5))
            self._probe = None
        return self._retrying(lambda: request(self._client), self.patience)

    def close(self) -> None:
        self._client.close()

    def _check_version(self, version: str) -> None:
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_SERVER:
            needed = ".".join(map(str, OLDEST_SERVER))
            raise StoreError(f"{self.address} runs Qdrant {version}, and ragpipe needs {needed} or later. Upgrade it.")

    def _retrying(self, request: Callable[[], T], patience: float) -> T:
        deadline = time.monotonic() + patience
        backoff = 0.1
        while True:
            pause = backoff * random.uniform(0.5, 1.5)
            try:
                return request()
            except ResourceExhaustedResponse as error:
                problem, pause = "it is limiting requests (429)", max(pause, error.retry_after_s)
            except TimeoutError as error:
                problem = str(error)
            except ResponseHandlingException as error:
                problem = str(error.source) or type(error.source).__name__
                if "SSL" in problem:
                    advice = "For a private certificate authority, name its file in SSL_CERT_FILE."
                    raise self._error(f"No secure connection to {self.address}: {problem}. {advice}") from None
                if isinstance(error.source, ValueError):
                    raise self._error(f"{self.address} does not answer as a Qdrant server does.") from None
            except UnexpectedResponse as error:
                problem = f"{error.status_code} {self._redacted(error.content.decode(errors='replace'))[:300]}"
                if error.status_code not in _PASSING:
                    raise self._refusal(error.status_code, problem) from None
            except (ValueError, AssertionError):
                if self._probe is None:
                    raise
                raise self._error(f"{self.address} does not answer as a Qdrant server does.") from None
            if time.monotonic() + pause > deadline:
                raise self._error(f"Cannot reach Qdrant at {self.address}: {problem}. Check that it is running.")
            time.sleep(pause)
            backoff = min(backoff * 2, 5.0)

    def _refusal(self, status: int | None, problem: str) -> StoreError:
        if re.search("(?i)strict|limit exceeded|exact search disabled", problem):
            return self._error(
                f"The strict mode of the collection at {self.address} refused the request ({problem}). "
                "Raise that limit, or ask for fewer hits and candidates."
            )
        if status == 403 and re.search("(?i)access", problem):
            return ReadOnlyError(
                f"The key in QDRANT_API_KEY is scoped too narrowly for this ({problem}). A key for searching and "
                "updating covers the index's name and NAME__ragpipe_N; a new path or option, an upgrade and "
                "`reindex` need one that may manage collections."
            )
        if status in (401, 403):
            return self._error(f"{self.address} refused the request ({problem}). Check QDRANT_API_KEY.")
        if self._probe:
            return self._error(f"{self.address} does not answer as a Qdrant server does ({status}).")
        if status == 404:
            return ReplacedError(f"The collection at {self.address} was rebuilt or removed. Run the command again.")
        if status == 409 or "already exists" in problem:
            return AlreadyThereError(f"{self.address} already has what was to be made: {problem}")
        return self._error(f"{self.address} refused the request: {problem}")

    def _error(self, message: str) -> StoreError:
        return StoreError(self._redacted(message))

    def _redacted(self, text: str) -> str:
        return text.replace(self._key, "***") if self._key else text
