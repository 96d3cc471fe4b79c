"""Learns a context window that litellm does not list, from the server's pages or its refusal."""

import asyncio
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from planmeter.models.pricing.usage import Json
from planmeter.models.providers import find_phrase, provider_table

if TYPE_CHECKING:
    from planmeter.models.transport.connection import Connection

_LISTED_AS = (  # what is being served comes before what the model could take
    "max_model_len",  # vLLM, SGLang
    "loaded_context_length",  # LM Studio
    "max_input_tokens",  # litellm's proxy, Anthropic
    "context_length",  # OpenRouter
    "context_window",  # Groq
)


async def served_window(
    connection: "Connection", base: str, headers: Mapping[str, str], name: str
) -> int | None:
    """Ask the server at this base address for the window of a model."""
    root, listed = base.removesuffix("/v1"), partial(_listed_window, name=name)
    pages: dict[str, Callable[[Json], int]] = {
        f"{base}/models": listed,
        f"{root}/props": lambda page: int(page["default_generation_settings"]["n_ctx"]),
        f"{root}/api/v0/models": listed,
    }
    if "x-goog-api-key" in headers:
        pages = {f"{base}/models/{name}": lambda page: int(page["inputTokenLimit"])}
    asked = (connection.look_up(url, headers, read) for url, read in pages.items())
    return next((found for found in await asyncio.gather(*asked) if found and found > 0), None)


def stated_window(refusal: str) -> int | None:
    """Read the window from a server's refusal of a long prompt, if it says."""
    without_commas = re.sub(r"(?<=\d),(?=\d{3}\b)", "", refusal)
    found = find_phrase(provider_table().complaints["window"], without_commas)
    return int(found[1]) if found else None


def _listed_window(page: Json, name: str) -> int:
    [model] = [one for one in page["data"] if one["id"] == name]
    return int(next(filter(None, map(model.get, _LISTED_AS)), 0))
