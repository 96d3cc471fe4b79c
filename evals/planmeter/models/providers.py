"""Reads providers.yaml, which holds all that is particular to a provider."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import JsonValue

from planmeter.events import Record
from planmeter.files import read_yaml

Kind = Literal[
    "unreachable",
    "transient",
    "rate_limit",
    "overflow",
    "unparsed",
    "key",
    "account",  # no credit, or a cap on spending: every later call would fail too
    "filtered",  # the provider's content filter refused the conversation
    "refused",  # any other request that the server will not take
]
Complaint = Literal[
    "model",
    "tools",
    "cache_marks",
    "stale_thinking",
    "stream_options",
    "stream",
    "include",
    "output_limit",
    "any_output_limit",
    "window",
]


class FailureRule(Record):
    """An error is of this kind if it has one of the statuses and says one of the phrases."""

    kind: Kind
    statuses: list[int] = []  # any, if empty
    says: list[str] = [""]

    def fits(self, status: int | None, text: str) -> bool:
        if self.statuses and status not in self.statuses:
            return False
        return find_phrase(self.says, text) is not None


class UnheededSetting(Record):
    """A sampling setting that some models take without complaint, and do not obey."""

    models: str  # a pattern for PROVIDER/NAME
    setting: Literal["temperature", "reasoning_effort"]
    values: list[str] = []  # any, if empty
    while_thinking: bool = False


class Route(Record):
    """How a provider is reached. The prefix of a model's name chooses it."""

    # With `cloud`, the cloud's own library finds the credentials.
    credentials: Literal["key", "optional_key", "cloud"] = "key"
    other_key_variables: list[str] = []  # tried after PROVIDER_API_KEY
    address_variables: list[str] = []  # in litellm's order, if not PROVIDER_API_BASE alone
    # The formats in which a program's calls pass untranslated, each with the usual address.
    passthrough: dict[str, str | None] = {}
    claude_models: str | None = None  # a pattern for those that take Anthropic's format at a cloud
    plain_chat: bool = False  # it takes the chat format as we write it, without litellm's changes
    lists_models: bool = False  # at /models
    needs_output_limit: bool = False  # or it cuts replies short
    calls_need_tools: bool = False  # it refuses earlier calls in a request that offers no tools
    assistant_fields: dict[str, JsonValue] = {}  # which it demands of every earlier reply
    litellm_adds: str = ""  # to the end of api_base
    litellm_arguments: dict[str, JsonValue] = {}
    litellm_takes_handler: bool = True  # or some of its APIs use `client_session` alone


class Provider(Record):
    """Who answers. Its address tells, or else the prefix of the model's name."""

    hosts: list[str] = []
    route: Route = Route()
    only_claude: bool = False  # whatever a model is called there
    sells_claude: bool = False  # at Anthropic's list prices
    changes_hosts: bool = False  # between calls, and each host counts a prompt in its own way
    reports_cost: bool = False  # each reply says what it was billed
    marks_cache_in_parts: bool = False  # of a message's content, and not on the message
    caches_as_listed: bool = False  # it refuses marks for a model that is listed without a cache
    optional_headers: dict[str, str] = {}  # sent where the variable that they name is set
    body: dict[str, JsonValue] = {}  # fields for each request in the chat format
    body_without_reasoning: dict[str, JsonValue] = {}  # in their place, at reasoning_effort=none
    failures: list[FailureRule] = []


class ProviderTable(Record):
    """providers.yaml describes each of these."""

    providers: dict[str, Provider]
    priced_as: dict[str, str]
    may_be_claude: list[str]
    strict_tools: list[str]
    unheeded: list[UnheededSetting]
    finishes: dict[str, list[str]]
    failed_finishes: dict[Kind, list[str]]
    complaints: dict[Complaint, list[str]]
    error_statuses: dict[int, list[str]]
    sure_failures: list[FailureRule]
    other_failures: list[FailureRule]


_ORDINARY = Provider()


@cache
def provider_table() -> ProviderTable:
    return ProviderTable.model_validate(read_yaml(Path(__file__).with_suffix(".yaml")))


def provider_named(name: str) -> Provider:
    return provider_table().providers.get(name, _ORDINARY)


def provider_at(address: str | None) -> str | None:
    """Return the name of the provider whose address this is."""
    host = f".{urlsplit(address or '').hostname}"
    for name, provider in provider_table().providers.items():
        if any(host.endswith(f".{own}") for own in provider.hosts):
            return name
    return None


def find_phrase(patterns: Iterable[str], text: str) -> re.Match[str] | None:
    """Return the match of the first of these patterns that the text holds, in any case."""
    matches = (re.search(pattern, text, re.IGNORECASE) for pattern in patterns)
    return next(filter(None, matches), None)
