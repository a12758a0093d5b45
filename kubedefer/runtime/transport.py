"""HTTP to the API server: credentials, the rate limit, deadlines, and the retries that are safe."""

from __future__ import annotations

import asyncio
import inspect
import random
import ssl
import time
from collections.abc import AsyncGenerator, Mapping
from typing import Any
from urllib.parse import urlencode, urlsplit

import aiohttp
from yarl import URL

from kubedefer.runtime.credentials import Credential
from kubedefer.runtime.deadlines import Deadlines, Limit
from kubedefer.runtime.errors import (
    ApiError,
    ServerError,
    TooManyRequests,
    TransportError,
    Unauthorized,
    error_from,
)
from kubedefer.runtime.kubeconfig import Endpoint
from kubedefer.runtime.proxies import proxy_for

JSON = "application/json"
RETRIES = 4  # about 1.5 s in all: enough for a blip, and a reconciler has its own backoff for an outage
# The server sends up to 4,096 characters of warnings, each in a header. aiohttp's limits would fail the reply.
_HEADER_LIMITS: dict[str, Any] = {"max_field_size": 32768}
if "max_headers" in inspect.signature(aiohttp.ClientSession).parameters:  # older ones do not count them
    _HEADER_LIMITS["max_headers"] = 8192


class RateLimit:
    """A token bucket. Callers pass in the order in which they came."""

    def __init__(self, qps: float, burst: int) -> None:
        if qps <= 0 or burst < 1:
            raise ValueError(f"qps must be above 0 and burst at least 1, not {qps} and {burst}")
        self._interval = 1 / qps
        self._allowance = (burst - 1) / qps
        self._next = -float("inf")

    async def wait(self) -> None:
        now = asyncio.get_running_loop().time()
        turn = max(self._next, now - self._allowance)
        self._next = turn + self._interval
        if turn > now:
            await asyncio.sleep(turn - now)


async def _send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Stops aiohttp from repeating a DELETE or PUT by itself: the name may mean a new object by then."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError(str(error)) from error


def _session(agent: str) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),  # so that no lease renewal waits for a free connection
        timeout=aiohttp.ClientTimeout(total=None),
        cookie_jar=aiohttp.DummyCookieJar(),
        # gzip costs both ends more than it saves in a cluster.
        headers={"User-Agent": agent, "Accept-Encoding": "identity", "Accept": JSON},
        **_HEADER_LIMITS,
    )


class Transport:
    def __init__(self, endpoint: Endpoint, agent: str, timeout: float, limit: RateLimit | None) -> None:
        self.endpoint = endpoint
        self.timeout = timeout
        self._limit = limit
        self._credential = Credential(expires=0)
        self._renewing = asyncio.Lock()
        self._tls: ssl.SSLContext | None = None
        self._deadlines = Deadlines()
        self._origin = urlsplit(endpoint.url)
        self._proxy = proxy_for(endpoint.url, endpoint.proxy)
        # A connection's buffers never shrink. In one pool every quiet watch would in time inherit large ones.
        self._requests, self._watches = _session(agent), _session(agent)

    async def close(self) -> None:
        await self._requests.close()
        await self._watches.close()

    async def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: bytes | None = None,
        *,
        content_type: str = JSON,
        accept: str = JSON,
        timeout: float | None = None,
        throttle: bool = True,
        retries: int = RETRIES,
    ) -> bytes:
        """The body of a successful reply. `timeout` covers all attempts."""
        if self._limit and throttle:
            await self._limit.wait()
        if time.time() >= self._credential.expires:
            await self._authenticate()
        clock = asyncio.get_running_loop().time
        timeout = timeout or self.timeout
        deadline = clock() + timeout
        attempt, renewed = 0, False
        while True:
            credential = self._credential
            failure: ApiError | TransportError
            try:
                with Limit(self._deadlines, deadline):
                    async with self._send(
                        self._requests, method, path, query, body, content_type, accept
                    ) as response:
                        reply = await response.read()
            except TimeoutError:
                raise TransportError(f"{self.endpoint.url} did not answer within {timeout:g} s") from None
            except (aiohttp.ClientError, OSError) as error:
                failure = self._unreachable(error)
                repeat = method == "GET" or isinstance(error, aiohttp.ClientConnectorError)  # never sent
                repeat = repeat and not isinstance(error, aiohttp.ClientSSLError)
                pause = None
            else:
                if response.status < 300:
                    if accept.startswith(JSON) and not reply.startswith(b"{"):
                        raise TransportError(
                            f"{self.endpoint.url} did not answer in JSON. Is it an API server?"
                        )
                    return reply
                failure = error_from(response.status, reply, response.headers.get("Retry-After"))
                if isinstance(failure, Unauthorized) and not renewed:
                    renewed = True
                    await self._authenticate(refused=credential)
                    continue
                repeat = isinstance(failure, TooManyRequests)  # turned away before it had any effect
                repeat = repeat or (method == "GET" and isinstance(failure, ServerError))
                pause = failure.retry_after
            pause = (pause or 0.1 * 2**attempt) * random.uniform(1, 1.2)
            if not repeat or attempt >= retries or clock() + pause >= deadline:
                try:
                    raise failure
                finally:
                    del failure  # or it and this frame would hold each other, and the callers' frames too
            attempt += 1
            await asyncio.sleep(pause)

    async def lines(
        self, path: str, query: Mapping[str, str], accept: str, silence: float
    ) -> AsyncGenerator[list[bytes], None]:
        """A streamed reply's lines, of any length, in the batches in which they arrive."""
        await self._authenticate()
        credential = self._credential
        patience = aiohttp.ClientTimeout(total=None, connect=silence, sock_read=silence)
        try:
            async with self._send(
                self._watches, "GET", path, query, None, JSON, accept, timeout=patience
            ) as response:
                if response.status >= 300:
                    reply = await response.read()
                    if response.status == 401:
                        await self._authenticate(refused=credential)
                    raise error_from(response.status, reply, response.headers.get("Retry-After"))
                unfinished: list[bytes] = []
                while chunk := await response.content.readany():
                    if (
                        not unfinished and chunk.find(b"\n") == len(chunk) - 1
                    ):  # the usual, and `split` is slow
                        yield [chunk[:-1]]
                        continue
                    *complete, rest = chunk.split(b"\n")
                    if complete:
                        complete[0] = b"".join((*unfinished, complete[0]))
                        unfinished.clear()
                        yield complete
                    if rest:
                        unfinished.append(rest)
        except TimeoutError:
            raise TransportError(f"{self.endpoint.url} was silent for {silence:g} s") from None
        except (aiohttp.ClientError, OSError) as error:
            raise self._unreachable(error) from error

    def _send(
        self,
        session: aiohttp.ClientSession,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        body: bytes | None,
        content_type: str,
        accept: str,
        **options: Any,
    ) -> aiohttp.client._RequestContextManager:
        origin = self._origin  # it has a path behind some gateways
        url = URL.build(
            scheme=origin.scheme,
            authority=origin.netloc,
            path=origin.path + path,
            query_string=urlencode(query) if query else "",
            encoded=True,
        )
        headers = [*self.endpoint.impersonation]  # not among the session's, which a proxy is sent too
        if accept != JSON:
            headers.append(("Accept", accept))
        if body is not None:
            headers.append(("Content-Type", content_type))
        if self._credential.authorization:
            headers.append(("Authorization", self._credential.authorization))
        if method in ("DELETE", "PUT"):
            options["middlewares"] = (_send_once,)
        return session.request(
            method,
            url,
            data=body,
            headers=headers,
            ssl=self._tls or True,
            server_hostname=self.endpoint.server_name,
            proxy=self._proxy,
            allow_redirects=False,
            **options,
        )

    async def _authenticate(self, refused: Credential | None = None) -> None:
        stale = self._credential
        if stale is not refused and time.time() < stale.expires:
            return
        async with self._renewing:
            if self._credential is stale:  # nobody renewed it while we waited
                fresh = await self.endpoint.credentials()
                if self._tls is None or fresh.certificate != stale.certificate:
                    self._tls = self.endpoint.tls(fresh.certificate)
                self._credential = fresh

    def _unreachable(self, error: Exception) -> TransportError:
        if isinstance(error, aiohttp.ClientHttpProxyError):  # its own text has the proxy's password
            why = f"the proxy answered HTTP {error.status}"
        else:
            why = str(error) or type(error).__name__
        return TransportError(f"cannot reach {self.endpoint.url}: {why}")
