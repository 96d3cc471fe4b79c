"""Reads the token counts of a reply, in any provider's format, as four disjoint counts."""

from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple

from planmeter.events import Usage

Json = dict[str, Any]


class Terms(NamedTuple):
    """What bears on a call's price besides its four counts, by the names in a Price."""

    parts: Mapping[str, int] = {}  # of those counts, which may have a rate of their own
    premiums: tuple[str, ...] = ()  # each of which multiplies the whole
    billed_usd: float | None = None  # what the reply itself says that it cost


USUAL_TERMS = Terms()
# The categories of refusal that Claude does not bill, if they come before any output.
_FREE_REFUSALS = (None, "cyber", "cryptanalysis", "general_harms")
# The names of the counts: plain input, cache reads, cache writes and output.
_ANTHROPIC = (
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
)
_BEDROCK = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens", "outputTokens")


def usage_of(body: Json) -> Usage | None:
    """Read a reply's counts. None where it has none, for which some servers send zeros."""
    counts = body.get("usage") or body.get("usageMetadata") or body
    if not isinstance(counts, dict):
        return None
    if "prompt_eval_count" in counts:  # Ollama's own API
        prompt = _count(counts, "prompt_eval_count")
        read = min(prompt, _count(counts, "prompt_eval_cached_count"))
        usage = Usage(input=prompt - read, cache_read=read, output=_count(counts, "eval_count"))
    elif "prompt_tokens" in counts:
        usage = _openai(counts, "prompt_tokens", "completion_tokens")
    elif "input_tokens_details" in counts or body.get("object") == "response":
        usage = _openai(counts, "input_tokens", "output_tokens")
    elif "promptTokenCount" in counts:
        usage = _gemini(counts)
    elif "inputTokens" in counts:
        usage = _disjoint(counts, *_BEDROCK)
    else:
        usage = _disjoint(counts, *_ANTHROPIC)
    return usage if usage.context else None


def terms_of(body: Json) -> Terms:
    counts = _within(body, "usage")
    prompt = _within(counts, "prompt_tokens_details", "input_tokens_details")
    output = _within(counts, "completion_tokens_details", "output_tokens_details")
    kept = _within(counts | prompt, "cache_creation", "cache_write_tokens_details")
    parts = {
        "write_1h": _count(kept, "ephemeral_1h_input_tokens", "ttl_1h_tokens"),
        "write_12h": _count(kept, "ttl_12h_tokens"),
        "reasoning": _count(output, "reasoning_tokens"),
    }
    if prompt.get("cache_type") == "ephemeral":
        parts["explicit_read"] = _count(prompt, "cached_tokens")
    served_as = (counts.get("speed"), counts.get("inference_geo"))
    premiums = [name for name in ("fast", "us") if name in served_as]
    if _is_free_refusal(body):
        premiums.append("waived")
    counted = {part: count for part, count in parts.items() if count}
    return Terms(counted, tuple(premiums), _billed(counts))


def _is_free_refusal(body: Json) -> bool:
    if body.get("stop_reason") != "refusal" or body.get("content"):
        return False
    details = _within(body, "stop_details")
    return bool(details) and details.get("category") in _FREE_REFUSALS


def _billed(counts: Json) -> float | None:
    """Read OpenRouter's bill. With the user's own key for the provider, that is only its fee."""
    if "cost" not in counts:
        return None
    amounts: list[Any] = [counts["cost"]]
    if counts.get("is_byok"):
        amounts.append(_within(counts, "cost_details").get("upstream_inference_cost"))
    if all(type(amount) in (int, float) and 0 <= amount < inf for amount in amounts):
        return float(sum(amounts))
    return None


def _within(parent: Json, *names: str) -> Json:
    """Return the first of these fields that holds an object."""
    for name in names:
        value = parent.get(name)
        if isinstance(value, dict):
            return value
    return {}


def _count(counts: object, *names: str) -> int:
    """Return the first of these fields that holds a count."""
    if isinstance(counts, dict):
        for name in names:
            value = counts.get(name)
            if value and isinstance(value, int | float) and value > 0:
                return int(value)
    return 0


def _disjoint(counts: Json, *names: str) -> Usage:
    """Read counts whose input leaves cached tokens out, as Anthropic's and Bedrock's do."""
    plain, read, written, output = (_count(counts, name) for name in names)
    return Usage(input=plain, cache_read=read, cache_write=written, output=output)


def _openai(counts: Json, prompt_name: str, output_name: str) -> Usage:
    prompt = _count(counts, prompt_name)
    output = _count(counts, output_name)
    details = counts.get(f"{prompt_name}_details")
    read = _count(details, "cached_tokens")
    if not read:
        read = _count(counts, "prompt_cache_hit_tokens", "cache_read_input_tokens", "cached_tokens")
    anthropics_name = "cache_creation_input_tokens"
    written = _count(details, "cache_write_tokens", "cache_creation_tokens", anthropics_name)
    if not written:
        written = _count(counts, anthropics_name)
    surplus = _count(counts, "total_tokens") - prompt - output
    reasoning = _count(counts.get(f"{output_name}_details"), "reasoning_tokens")
    # A proxy may pass on Anthropic's count, which leaves the cache out.
    if read + written > prompt or (surplus == read + written and surplus != reasoning):
        return Usage(input=prompt, cache_read=read, cache_write=written, output=output)
    # xAI and some others count reasoning in the total alone.
    output += max(surplus, 0)
    return Usage(input=prompt - read - written, cache_read=read, cache_write=written, output=output)


def _gemini(counts: Json) -> Usage:
    prompt = _count(counts, "promptTokenCount") + _count(counts, "toolUsePromptTokenCount")
    read = min(prompt, _count(counts, "cachedContentTokenCount"))
    output = _count(counts, "candidatesTokenCount") + _count(counts, "thoughtsTokenCount")
    total = _count(counts, "totalTokenCount")
    if total:  # which settles it, since some models count thoughts among the candidates too
        output = max(total - prompt, 0)
    return Usage(input=prompt - read, cache_read=read, output=output)
