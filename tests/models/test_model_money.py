"""Tokens and cost. The rates are from a table of our own, so the sums are easy to check."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planmeter.events import Usage
from planmeter.models.pricing.estimates import estimate_usage
from planmeter.models.pricing.price import price_of
from planmeter.models.pricing.usage import Terms, usage_of
from planmeter.models.protocol import Message
from planmeter.models.settings import ModelSettings
from support.endpoint import Endpoint
from support.models import NAMES, converse, model_at
from support.wires import Request, reply_to

RATES = {"input": 2, "cache_read": 0.2, "cache_write": 2.5, "output": 10}
TABLE = {
    "big": {
        "litellm_provider": "anthropic",
        "input_cost_per_token": 3e-6,
        "output_cost_per_token": 15e-6,
        "cache_read_input_token_cost": 0.3e-6,
        "cache_creation_input_token_cost": 3.75e-6,
        "cache_creation_input_token_cost_above_1hr": 6e-6,
        "input_cost_per_token_above_200k_tokens": 6e-6,
        "input_cost_per_token_above_200k_tokens_batches": 1e-6,
        "output_cost_per_token_above_200k_tokens": 22.5e-6,
        "cache_read_input_token_cost_above_200k_tokens": 0.6e-6,
    },
    "dashscope/stepped": {
        "tiered_pricing": [
            {"range": [0, 32000.0], "input_cost_per_token": 1e-6, "output_cost_per_token": 5e-6},
            {
                "range": [32000.0, 128000.0],
                "input_cost_per_token": 2e-6,
                "output_cost_per_token": 9e-6,
            },
        ]
    },
    "azure/router": {"input_cost_per_token": 0.14e-6, "output_cost_per_token": 0},
    "dashscope/thinker": {
        "input_cost_per_token": 1e-6,
        "output_cost_per_token": 2e-6,
        "output_cost_per_reasoning_token": 8e-6,
        "cache_read_input_token_cost": 0.2e-6,
        "explicit_cache_read_input_token_cost": 0.1e-6,
    },
    "ollama/free": {"input_cost_per_token": 0, "output_cost_per_token": 0},
}


@pytest.fixture
def price(monkeypatch):
    monkeypatch.setattr("planmeter.models.pricing.catalog.chat_models", lambda: TABLE)
    return lambda name, **more: price_of(ModelSettings(name=name, **more))


@pytest.mark.parametrize("route", NAMES)
def test_every_wire_gives_the_same_four_disjoint_counts(route):
    written = 0 if route == "gemini" else 300
    with Endpoint(
        [{"text": "Done.", "thought": "Hm.", "usage": (5000, 4000, 90, written)}]
    ) as endpoint:
        [reply] = converse(model_at(endpoint, route, price=RATES))
    assert reply.event.usage == Usage(
        input=1000 - written, cache_read=4000, cache_write=written, output=90
    )
    assert reply.event.accuracy == "exact"
    assert reply.event.served_model == NAMES[route].rpartition("/")[2]
    assert reply.event.cost_usd == pytest.approx(0.00385 if written else 0.0037)
    assert reply.event.uncached_cost_usd == pytest.approx(0.0109)


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["/v1/chat/completions", "/v1/responses", "/v1/messages"]),
    *[st.integers(1, 10**6)] * 4,
)
def test_counts_survive_any_wire(path, plain, read, written, output):
    request = Request(path, {}, {"model": "m", "messages": [{"role": "user"}]})
    body = reply_to(request, {"usage": (plain + read + written, read, output, written)})
    assert usage_of(body) == Usage(input=plain, cache_read=read, cache_write=written, output=output)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 145}, (100, 0, 45)),
        (  # a proxy that leaves the cache out of the prompt, and not out of the total
            {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 145}
            | {"prompt_tokens_details": {"cached_tokens": 40}},
            (100, 40, 5),
        ),
        (
            {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 145}
            | {"prompt_tokens_details": {"cached_tokens": 40}}
            | {"completion_tokens_details": {"reasoning_tokens": 40}},
            (60, 40, 45),
        ),
        ({"prompt_eval_count": 100, "prompt_eval_cached_count": 64, "eval_count": 5}, (36, 64, 5)),
        (
            {
                "prompt_tokens": 100,
                "completion_tokens": 45,
                "completion_tokens_details": {"reasoning_tokens": 40},
            },
            (100, 0, 45),
        ),
        (
            {"prompt_tokens": 100, "completion_tokens": 5, "prompt_cache_hit_tokens": 64},
            (36, 64, 5),
        ),
        (
            {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": None},
            (100, 0, 5),
        ),
        ({"prompt_tokens": 4, "completion_tokens": 5, "cache_read_input_tokens": 96}, (4, 96, 5)),
    ],
    ids=[
        "reasoning outside",
        "cache in the total alone",
        "as much reasoning as cache",
        "ollama",
        "reasoning inside",
        "deepseek",
        "null details",
        "cache outside",
    ],
)
@pytest.mark.parametrize("route", ["local", "openai"])
def test_each_dialect_of_usage_counts_every_token_once(route, counts, expected):
    with Endpoint(
        [{"raw": {"choices": [{"message": {"content": "Done."}}], "usage": counts}}]
    ) as endpoint:
        usage = converse(model_at(endpoint, route))[0].event.usage
    assert (usage.input, usage.cache_read, usage.output) == expected


@pytest.mark.parametrize("usage", [None, (0, 0, 0)])
@pytest.mark.parametrize("route", NAMES)
def test_a_reply_without_counts_is_estimated_and_marked(route, usage):
    with Endpoint([{"text": "one two three", "usage": usage}]) as endpoint:
        [reply] = converse(model_at(endpoint, route))
    assert (reply.event.accuracy, reply.event.usage.output) == ("estimated", 3)
    assert 100 < reply.event.usage.input < 250


def test_estimates_take_special_tokens_and_endless_words_as_text():
    usage = estimate_usage(
        [Message("user", "a" * 1_000_000)], [], Message("assistant", "<|endoftext|>")
    )
    assert usage.output > 1
    assert 100_000 < usage.input < 300_000


def test_a_long_prompt_moves_the_whole_call_to_the_next_tier(price):
    big = price("anthropic/big")
    assert big.cost(Usage(input=100_000, cache_read=100_000, output=1000)) == pytest.approx(
        0.3 + 0.03 + 0.015
    )
    assert big.cost(Usage(input=100_000, cache_read=100_010, output=1000)) == pytest.approx(
        0.6 + 0.060006 + 0.0225
    )
    assert price("dashscope/stepped").cost(Usage(input=32_000, output=1000)) == pytest.approx(0.037)
    assert price("dashscope/stepped").cost(Usage(input=50_000, output=1000)) == pytest.approx(0.109)


def test_cache_writes_cost_by_how_long_they_are_kept(price):
    assert price("big").cost(Usage(cache_write=1000)) == pytest.approx(0.00375)
    assert price("big").cost(Usage(cache_write=1000), Terms({"write_1h": 400})) == pytest.approx(
        0.00225 + 0.0024
    )
    assert (
        price("big", price={"cache_write": 1}).cost(
            Usage(cache_write=1000), Terms({"write_1h": 400})
        )
        == 0.001
    )
    assert price("big").cost(Usage(cache_write=1000), Terms({"write_12h": 400})) is None


def test_a_long_prompt_is_never_billed_at_a_short_prompts_rate(price):
    assert price("big").cost(Usage(input=200_000, cache_write=1000)) is None


def test_reasoning_and_asked_for_cache_reads_have_their_own_rates_where_listed(price):
    counts = {
        "prompt_tokens": 3000,
        "completion_tokens": 500,
        "prompt_tokens_details": {"cached_tokens": 2000, "cache_type": "ephemeral"},
        "completion_tokens_details": {"reasoning_tokens": 400},
    }
    with Endpoint(
        [{"raw": {"choices": [{"message": {"content": "Done."}}], "usage": counts}}]
    ) as endpoint:
        [reply] = converse(model_at(endpoint, "dashscope/thinker"))
    assert reply.event.cost_usd == pytest.approx((1000 * 1 + 2000 * 0.1 + 100 * 2 + 400 * 8) / 1e6)
    assert price("big").cost(Usage(output=500), Terms({"reasoning": 400})) == pytest.approx(0.0075)


def test_the_users_rates_win_in_every_tier(price):
    own = price("anthropic/big", price={"input": "1", "cache_read": "0"})
    assert own.cost(Usage(input=300_000, cache_read=9, output=1000)) == pytest.approx(0.3 + 0.0225)


def test_a_price_that_is_not_known_is_none(price):
    assert price("anthropic/other") is None
    assert price("openai/big") is None
    assert price("ollama/free") is None
    assert price("azure/router") is None
    assert price("big", self_hosted=True, api_base="http://localhost/v1") is None
    assert price("other", price={"input": 1}) is None
    partly = price("other", price={"input": 1, "output": 2})
    assert partly.cost(Usage(input=1000, output=1000)) == pytest.approx(0.003)
    assert partly.cost(Usage(input=1000, cache_read=1)) is None
    assert partly.uncached_cost(Usage(input=1000, cache_read=1000)) == pytest.approx(0.002)


def test_a_local_model_never_borrows_a_hosted_namesakes_price():
    with Endpoint() as endpoint:
        model = model_at(endpoint, "local", name="gpt-4o")
        [reply] = converse(model)
    assert (model.priced, model.context_window, reply.event.cost_usd) == (False, None, None)


@pytest.mark.parametrize("route", ["anthropic", "openrouter/anthropic/claude-sonnet-4.6"])
def test_claude_is_asked_to_cache_the_system_prompt_and_the_last_two_ends(route):
    with Endpoint([{"calls": [("Bash", {"command": "ls"})]}]) as endpoint:
        converse(model_at(endpoint, route), 6)
    last = endpoint.requests[-1]
    marked = [
        n - len(last.messages)
        for n, message in enumerate(last.messages)
        if "ephemeral" in json.dumps(message)
    ]
    assert marked[-2:] == [-3, -1]
    assert json.dumps(last.body).count("ephemeral") == 3


def test_a_provider_that_caches_by_itself_is_not_asked():
    with Endpoint() as endpoint:
        converse(model_at(endpoint, "gemini"))
        converse(model_at(endpoint, "deepseek/deepseek-v4-pro"))
    assert not any(
        re.search("(?i)cache", json.dumps(request.body)) for request in endpoint.requests
    )


def test_claude_on_bedrock_is_asked_to_cache_and_billed_for_it():
    with Endpoint([{"calls": [("Bash", {})], "usage": (1000, 900, 5, 93)}]) as endpoint:
        _, reply = converse(
            model_at(endpoint, "bedrock/us.anthropic.claude-sonnet-4-6", api_key_env=None), 2
        )
    assert json.dumps(endpoint.requests[1].body).count("cachePoint") == 3
    assert reply.event.usage == Usage(input=7, cache_read=900, cache_write=93, output=5)
    assert reply.event.cost_usd < reply.event.uncached_cost_usd
