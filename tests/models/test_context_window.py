"""A context window that litellm does not list is learnt from the server."""

import pytest

from planmeter.agents.builtin.agent import BuiltinAgent
from planmeter.models.context_window import stated_window
from support.endpoint import Endpoint
from support.models import model_at, using


def listing(**fields):
    return {"data": [{"id": "large", "max_model_len": 9}, {"id": "small", **fields}]}


@pytest.mark.parametrize(
    ("route", "path", "page", "window"),
    [
        ("local", "/v1/models", listing(max_model_len=262_144), 262_144),
        ("local", "/props", {"default_generation_settings": {"n_ctx": 40_960}}, 40_960),
        ("local", "/api/v0/models", listing(loaded_context_length=40_960), 40_960),
        ("local", "/api/v0/models", listing(max_context_length=262_144), None),
        ("openai", "/v1/models", listing(max_input_tokens=400_000), 400_000),
        ("openrouter/small", "/v1/models", listing(context_length=400_000), 400_000),
        ("anthropic/small", "/v1/models", listing(max_input_tokens=400_000), 400_000),
        ("gemini/small", "/v1/models/small", {"inputTokenLimit": 400_000}, 400_000),
    ],
)
def test_the_probe_asks_the_server_for_its_window(route, path, page, window):
    with Endpoint() as server:
        server.pages[path] = page
        model = model_at(server, route)
        using(model, BuiltinAgent().probe(model))
    assert model.context_window == window


@pytest.mark.parametrize(
    "refusal",
    [
        "This model's maximum context length is 262144 tokens. However, you requested 270000 "
        "tokens (238000 in the messages, 32000 in the completion).",
        "prompt is too long: 270000 tokens > 262144 maximum",
        "The input token count (270000) exceeds the maximum number of tokens allowed (262144).",
        "request (270000 tokens) exceeds the available context size (262144 tokens)",
        "The decoder prompt (length 270000) is longer than the maximum model length of 262144.",
        "The input (270000 tokens) is longer than the model's context length (262144 tokens).",
        "The model is loaded with context length of only 262144 tokens, which is not enough.",
        "Range of input length should be [1, 262144]",
        "Range of input length should be [1,262144]",
        "The maximum context length is 262,144 tokens, but you sent 270,000.",
        "Input tokens exceed the configured limit of 262144 tokens. Yours were 270000 tokens.",
    ],
)
def test_a_refusal_states_the_window_among_other_numbers(refusal):
    assert stated_window(f"small-2507: HTTP 400: {refusal}") == 262_144
