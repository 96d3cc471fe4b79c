"""Ollama is never left to cut a prompt."""

import json

import pytest

from planmeter.agents.gateway.formats import chat
from planmeter.agents.gateway.passthrough import Passthrough
from planmeter.errors import InputError
from planmeter.models.protocol import Call, ContextOverflowError, Message, ModelUnavailableError
from support.endpoint import Endpoint
from support.models import OPENING, TOOLS, converse, model_at, probe, using
from support.ollama import Ollama
from support.wires import PATHS


@pytest.fixture(autouse=True)
def _own_api(monkeypatch):
    monkeypatch.setitem(PATHS, "ollama", "^/api/(chat|generate)$")


def test_a_conversation_goes_through_ollamas_own_api():
    with Ollama(32768) as server:
        model = model_at(server, "local", temperature=0, reasoning_effort="none")
        first, _ = converse(model, 2)
    assert first.message.calls == (Call("call_1", "Bash", '{"command": "ls"}'),)
    assert (first.event.usage.total, first.event.accuracy, first.event.quirks) == (730, "exact", [])
    assert [request.path for request in server.requests] == [
        "/v1/chat/completions",
        "/api/chat",
        "/api/chat",
    ]
    body = server.requests[-1].body
    said, result = body["messages"][-2:]
    assert (said["thinking"], said["tool_calls"][0]["function"]["arguments"]) == (
        "Look first.",
        {"command": "ls"},
    )
    assert (result["tool_name"], body["options"], body["think"]) == (
        "Bash",
        {"temperature": 0},
        False,
    )
    assert model.context_window == 32768


@pytest.mark.parametrize("route", ["local", "ollama_chat/small", "ollama/small"])
def test_a_prompt_that_ollama_would_cut_is_an_overflow(route):
    with Ollama(4096) as server, pytest.raises(ContextOverflowError):
        model = model_at(server, route, api_base=server.url if route == "local" else server.root)
        converse(model, 1, [*OPENING, Message("user", "word " * 5000)])


def test_ollamas_smallest_window_is_refused_and_the_users_is_asked_for():
    with Ollama(4096) as server:
        with pytest.raises(InputError, match=r"4,096 tokens.*model\.context_window="):
            probe(model_at(server, "local"))
        probe(model := model_at(server, "local", context_window=20_000))
    assert server.requests[-1].body["options"]["num_ctx"] == model.context_window == 20_000
    assert Passthrough.to(chat, model, print) is None  # so a program's calls take the same way


def test_behind_a_proxy_ollama_is_refused_unless_its_window_is_given():
    with Ollama(None) as server:
        with pytest.raises(InputError, match=r"/api/chat.*model\.context_window="):
            probe(model_at(server, "local"))
        probe(model := model_at(server, "local", context_window=20_000))
        assert converse(model)[0].event.usage.total == 905


def talk_to(count):
    """Hold a growing conversation with a server whose count is this function of the true one."""

    def script(request):
        tokens = len(json.dumps(request.body["messages"])) // 4
        return {"text": "So. " * 300, "usage": (count(tokens), 0, 5)}

    with Endpoint(script) as server:
        return converse(model_at(server, "local"), 8)


def test_a_count_that_stops_following_the_prompt_is_a_cut_on_any_server():
    with pytest.raises(ModelUnavailableError, match=r"cut the prompt.*context_window=") as raised:
        talk_to(lambda tokens: min(tokens, 1200))
    assert [event.usage.context for event in raised.value.broken_off] == [1200, 1200]


@pytest.mark.parametrize("count", [lambda tokens: tokens, lambda tokens: 100])
def test_a_true_count_and_a_made_up_one_are_no_cut(count):
    assert len(talk_to(count)) == 8


def tokens_of(*parts):
    return len(json.dumps(parts)) // 4


def said(messages, left_out=lambda place, field: False):
    """The tokens of the messages, less those of any field that a template leaves out."""
    fields = [(place, *field) for place, one in enumerate(messages) for field in one.items()]
    return 3000 + tokens_of([text for place, name, text in fields if not left_out(place, name)])


def without_words_beside_calls(messages):
    return said(messages, lambda at, field: field == "content" and "tool_calls" in messages[at])


def with_the_last_thought_alone(messages):
    return said(messages, lambda at, field: "reasoning" in field and at < len(messages) - 2)


def by_a_host_that_changes(messages):
    return said(messages) + 400 * (len(messages) < 10)


def explore(count, route="local", thoughts=(0,)):
    """Read files, long and short, in one episode for each length of the first thought."""

    def script(request):
        thinking = next(first_thoughts) if request.turn == 0 else 300 * (request.turn == 3)
        return {
            "text": "Let me explain. " * 200 * (request.turn == 5),
            "thought": "Hm. " * thinking,
            "calls": [("Read", {"file_path": "a.py"})],
            "usage": (count(request.body["messages"]), 0, 5),
        }

    async def talk():
        episodes = [list(OPENING) for _ in thoughts]
        for words in (1, 1, 500, 1, 1, 1, 1):
            for messages in episodes:
                reply = (await model.complete(messages, TOOLS)).message
                messages += [reply, Message("tool", "word " * words, call_id=reply.calls[0].id)]
        return len(messages)

    first_thoughts = iter(thoughts)
    with Endpoint(script) as server:
        model = model_at(server, route)
        return using(model, talk())


@pytest.mark.parametrize("count", [without_words_beside_calls, with_the_last_thought_alone])
def test_what_a_sound_server_leaves_out_of_its_count_is_no_cut(count):
    assert explore(count) == 16


def test_repeats_that_differ_only_in_their_thoughts_are_not_held_against_each_other():
    assert explore(said, thoughts=(1, 2000)) == 16


def test_a_router_may_change_hosts_and_with_them_its_count():
    assert explore(by_a_host_that_changes, "openrouter/maker/unlisted") == 16


def test_a_cut_is_noticed_among_calls_and_thoughts():
    with pytest.raises(ModelUnavailableError, match="cut the prompt"):
        explore(lambda messages: min(said(messages), 3900))


@pytest.mark.parametrize("words", [5, 1000])
@pytest.mark.parametrize(("fingerprint", "cold_calls"), [("", 1), ("", 5), ("fp_ollama", 1)])
def test_a_count_that_leaves_out_the_cache_is_no_cut_and_is_made_whole(
    fingerprint, cold_calls, words
):
    """The cache is cold at first, as when episodes take each other's slot."""
    prompts = []

    def script(request):
        prompt = json.dumps(request.body["messages"]).removesuffix("]")
        cached = prompts[-1] if len(prompts) >= cold_calls else ""
        prompts.append(prompt)
        counted = len(prompt.removeprefix(cached)) // 4 + 1
        choice = {"message": {"content": "word " * words}, "finish_reason": "stop"}
        usage = {"prompt_tokens": counted, "completion_tokens": 7}
        return {"raw": {"system_fingerprint": fingerprint, "choices": [choice], "usage": usage}}

    opening = [Message("system", "word " * 3000), Message("user", "Mend the bug.")]
    with Endpoint(script) as server:
        replies = converse(model_at(server, "local"), 8, opening)
    accuracies = [reply.event.accuracy for reply in replies]
    assert accuracies == ["exact"] * cold_calls + ["estimated"] * (8 - cold_calls)
    for turn, reply in enumerate(replies):
        assert reply.event.usage.context > 3000 + turn * words
        assert reply.event.usage.output == 7
    assert sum(1 + len(reply.broken_off) for reply in replies) == len(server.requests) <= 9
