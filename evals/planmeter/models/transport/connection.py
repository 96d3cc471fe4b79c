"""A model's one HTTP client. It follows no redirect, keeps no cookie and sends nothing twice."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from typing import TypeVar
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi
from yarl import URL

from planmeter.models.pricing.usage import Json
from planmeter.models.transport.answer import ProviderResponse, read
from planmeter.models.transport.failures import CallFailedError
from planmeter.models.transport.request import HttpRequest

Found = TypeVar("Found")
CONNECT_SECONDS = 10
IDLE_SECONDS = 60


class Connection:
    def __init__(self, direct: bool) -> None:
        """Unless `direct`, requests go through the proxy that the environment names."""
        self._direct = direct
        self._session: aiohttp.ClientSession | None = None
        self._routes: dict[str, Json] = {}

    @asynccontextmanager
    async def open(
        self, request: HttpRequest, silence: float
    ) -> AsyncIterator[tuple[ProviderResponse, AsyncIterator[None]]]:
        """Give the answer as far as its headers, and a loop that adds its body, chunk by chunk.

        It may take any time, as long as it is never silent for `silence` seconds.
        """
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        with _reaching(silence):
            async with asyncio.timeout(silence):  # aiohttp's own does not cover the upload
                response = await self._session.request(
                    "GET" if request.body is None else "POST",
                    headers=request.headers,
                    data=request.body,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=silence),
                    **self._route(request.url),
                )
        async with response:
            answer = ProviderResponse(response.status, response.headers, response.content_type)
            yield answer, _chunks(response, answer, silence)

    async def look_up(
        self, url: str, headers: Mapping[str, str], find: Callable[[Json], Found]
    ) -> Found | None:
        """Return what `find` finds on a page that the server may not have."""
        request = HttpRequest(url, headers)
        try:
            async with self.open(request, CONNECT_SECONDS) as (answer, chunks):
                async for _ in chunks:
                    pass
            page = read(answer, None)
            return None if page.failure else find(page.body)
        except (CallFailedError, ValueError, LookupError, TypeError, AttributeError):
            return None

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    def _route(self, address: str) -> Json:
        if address not in self._routes:
            url = URL(address, encoded="%" in address)  # Bedrock signs the path as it is spelt
            certificates = _certificates() if url.scheme == "https" else True
            self._routes[address] = {
                "url": url,
                "proxy": None if self._direct else _proxy(url),
                "ssl": certificates,
            }
        return self._routes[address]


async def _chunks(
    response: aiohttp.ClientResponse, answer: ProviderResponse, silence: float
) -> AsyncIterator[None]:
    """End quietly if the connection is lost, since what has come may be a whole reply."""
    try:
        with _reaching(silence):
            async for chunk in response.content.iter_any():
                answer.add(chunk)
                yield
    except CallFailedError as failure:
        answer.lost = failure


@contextmanager
def _reaching(silence: float) -> Iterator[None]:
    """Turn the network's errors into CallFailedError."""
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise CallFailedError("unreachable", str(error)) from None
    except aiohttp.ClientHttpProxyError as error:  # its own text may hold the proxy's password
        said = f"the proxy answered {error.status} {error.message}"
        raise CallFailedError("unreachable", said) from None
    except TimeoutError:
        said = f"the server was silent for {silence:g} s (model.stall_seconds)"
        raise CallFailedError("transient", said) from None
    except aiohttp.ClientError as error:
        raise CallFailedError("transient", f"the connection was lost: {error}") from None


def _proxy(url: URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.host_port_subcomponent or ""):
        return None
    scheme, _, address = proxy.rpartition("://")
    if scheme not in ("", "http", "https"):
        said = f"a {scheme} proxy cannot be used. Name an HTTP one in HTTPS_PROXY"
        raise CallFailedError("unreachable", said)
    return f"{scheme or 'http'}://{address}"


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    """Open a socket that is kept alive, since routers drop one that is silent for minutes."""
    opened = socket.socket(*address[:3])
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # Linux has the first name, and macOS the second.
    idle = getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None)
    if idle:
        opened.setsockopt(socket.IPPROTO_TCP, idle, IDLE_SECONDS)
    return opened


@cache
def _certificates() -> ssl.SSLContext:
    """Trust the system's certificates, and Mozilla's for a Python that comes with none."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context
