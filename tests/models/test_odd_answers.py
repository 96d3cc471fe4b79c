"""Servers and proxies that answer in odd forms: nothing whole is lost, and no party is wronged."""

import json

import pytest
from pydantic import ValidationError

from planmeter.errors import InputError
from planmeter.models.keys import provider_for
from planmeter.models.pricing.price import listed_price
from planmeter.models.protocol import ContextOverflowError, ModelUnavailableError
from planmeter.models.settings import ModelSettings
from planmeter.models.transport.failures import CallFailedError
from support import endpoint as endpoint_module
from support.endpoint import Endpoint
from support.models import converse, model_at, probe
from support.streams import Stream, stream_of

LS = {"text": "Looking.", "thought": "Hm.", "calls": [("Bash", {"command": "ls"})]}
COUNTS = {"prompt_tokens": 1000, "completion_tokens": 50}
KIMI = "bedrock/moonshotai.kimi-k2.5"


def sse(*events):
    lines = [event if isinstance(event, str) else json.dumps(event) for event in events]
    return Stream([f"data: {line}\n\n".encode() for line in lines], cut=False)


def chunk(**delta):
    return {"choices": [{"delta": delta, "finish_reason": None}]}


def over_several_lines(body):
    lines = [f"data: {line}\r\n" for line in json.dumps(body, indent=1).splitlines()]
    return Stream(["".join([*lines, "\r\n"]).encode()], cut=False)


def failure_of(model):
    with pytest.raises(ModelUnavailableError) as raised:
        converse(model)
    return raised.value


@pytest.fixture
def answers_with(monkeypatch):
    """Takes what stands in for `stream_of`."""
    return lambda form: monkeypatch.setattr(endpoint_module, "stream_of", form)


FORMS = {
    "a body labelled as a stream": lambda body: Stream([json.dumps(body).encode()], cut=False),
    "one event": lambda body: sse(body, "[DONE]"),
    "one event over several lines": over_several_lines,
    "an array": lambda body: json.dumps([body]).encode(),
}


@pytest.mark.parametrize("route", ["local", "openai", "responses", "anthropic", "gemini"])
@pytest.mark.parametrize("form", FORMS)
def test_a_whole_reply_is_read_in_any_wrapping(route, form, answers_with):
    answers_with(lambda _request, body, _cut: FORMS[form](body))
    with Endpoint([LS]) as endpoint:
        [reply] = converse(model_at(endpoint, route, retry_seconds=0))
    assert (reply.message.text, [call.name for call in reply.message.calls]) == (
        "Looking.",
        ["Bash"],
    )
    assert (reply.event.usage.total, reply.event.accuracy) == (1050, "exact")


HALF_A_CALL = chunk(tool_calls=[{"id": "a", "function": {"name": "Bash", "arguments": '{"c'}}])


@pytest.mark.parametrize(
    ("events", "is_whole"),
    [
        ([chunk(content="Hi."), chunk() | {"usage": COUNTS}, "[DONE]"], True),
        ([chunk(content="Hi."), "[DONE]"], True),
        ([chunk(content="Hi."), chunk() | {"usage": COUNTS}], False),
        ([chunk(content="Hi."), '{"choices": [', "[DONE]"], False),
        ([chunk(content="Hi."), HALF_A_CALL, "[DONE]"], False),
        (["[DONE]"], False),
    ],
)
def test_a_stream_with_no_reason_for_its_end_is_whole_if_it_was_closed(
    events, is_whole, answers_with
):
    answers_with(lambda *_: sse(*events))
    with Endpoint() as endpoint:
        model = model_at(endpoint, "local", retry_seconds=0)
        if is_whole:
            assert converse(model)[0].message.text == "Hi."
        else:
            failure_of(model)


@pytest.mark.parametrize("route", ["local", "openai"])
@pytest.mark.parametrize("hangs_up", [True, False])
def test_a_stream_that_was_cut_before_its_count_does_not_end_streaming(
    route, hangs_up, answers_with
):
    def first_is_cut(request, body, _cut):
        stream = stream_of(request, body)
        return stream if request.turn else Stream(stream.events[:-2], cut=hangs_up)

    answers_with(first_is_cut)
    with Endpoint() as endpoint:
        replies = converse(model_at(endpoint, route, api_key_env="TEST_KEY"), 3)
    assert [request.streams for request in endpoint.requests] == [True] * 3
    assert [reply.event.accuracy for reply in replies] == ["estimated", "exact", "exact"]


def test_a_server_that_never_counts_is_streamed_from_again():
    with Endpoint([{"text": "Hi.", "usage": None}]) as endpoint:
        converse(model_at(endpoint, "local", api_key_env="TEST_KEY"), 4)
    assert [request.streams for request in endpoint.requests] == [True, False, True, True]


def test_a_self_hosted_stream_that_breaks_off_is_booked():
    turns = [{"text": "word " * 500, "cut": 3}, "Done."]
    with Endpoint(lambda _: turns.pop(0)) as endpoint:
        [reply] = converse(model_at(endpoint, "local", api_key_env="TEST_KEY"))
    assert [event.usage.output for event in reply.broken_off] == [pytest.approx(500, abs=5)]


def test_a_self_hosted_server_that_cannot_stream_tools_is_asked_for_whole_replies():
    with Endpoint([LS | {"fail": [(500, "Cannot use tools with stream")]}, "Done."]) as endpoint:
        converse(model_at(endpoint, "local", api_key_env="TEST_KEY", retry_seconds=0), 2)
    assert [request.streams for request in endpoint.requests] == [True, False, False]


def test_an_overflow_in_a_streams_error_field_is_an_overflow(answers_with):
    error = {"code": 400, "message": "the request exceeds the available context size"}
    answers_with(lambda *_: Stream([f"error: {json.dumps(error)}\n\n".encode()], cut=False))
    with Endpoint() as endpoint, pytest.raises(ContextOverflowError):
        converse(model_at(endpoint, "local", api_key_env="TEST_KEY", retry_seconds=0))


@pytest.mark.parametrize("reason", ["LANGUAGE", "ESCALATION", "IMAGE_RECITATION"])
def test_none_of_geminis_refusals_has_its_calls_run(reason):
    with Endpoint([LS | {"finish": reason}]) as endpoint:
        [reply] = converse(model_at(endpoint, "gemini"))
    assert (reply.event.finish, reply.message.calls) == ("content_filter", ())


@pytest.mark.parametrize(("reason", "final"), [("OTHER", False), ("PUP_LIMITED_DISABLED", True)])
def test_a_reply_that_gemini_fails_is_paid_for_and_is_not_the_agents(reason, final):
    with Endpoint([LS | {"finish": reason}]) as endpoint:
        model = model_at(endpoint, "gemini", retry_seconds=0)
        failure = failure_of(model)
    assert (failure.outage.final, len(failure.broken_off)) == (final, 1)


def test_a_signature_that_gemini_misses_is_made_up_for():
    turns = [LS, {"finish": "MISSING_THOUGHT_SIGNATURE"}, "Done."]
    with Endpoint(lambda _: turns.pop(0)) as endpoint:
        _, reply = converse(model_at(endpoint, "gemini"), 2)
    assert (reply.message.text, reply.event.quirks) == ("Done.", ["thinking_dropped"])
    assert len(reply.broken_off) == 1


def gemini_quota(limit, quota_id):
    metric = "generativelanguage.googleapis.com/generate_content_free_tier_requests"
    message = f"Quota exceeded for metric: {metric}, limit: {limit}, model: gemini"
    return {"message": message, "details": [{"violations": [{"quotaId": quota_id}]}]}


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (422, {"message": "ExceededBudget: User=u over budget. Spend=11, Budget=10"}, "account"),
        (429, {"message": "No.", "type": "budget_exceeded"}, "account"),
        (429, gemini_quota(0, "GenerateRequestsPerMinutePerProjectPerModel"), "account"),
        (429, gemini_quota(250, "GenerateRequestsPerDayPerProjectPerModel"), "account"),
        (429, gemini_quota(10, "GenerateRequestsPerMinutePerProjectPerModel"), "rate_limit"),
    ],
)
def test_a_budget_or_a_days_quota_is_a_stop(status, error, kind):
    assert CallFailedError.from_response(status, json.dumps({"error": error}), {}).kind == kind


def limits_in(endpoint):
    bodies = [request.body for request in endpoint.requests]
    return [
        one.get("max_tokens") or one.get("inferenceConfig", {}).get("maxTokens") for one in bodies
    ]


@pytest.mark.parametrize("route", [KIMI, "bedrock/qwen.qwen3-coder-480b-a35b-v1:0"])
def test_any_model_at_bedrock_may_write_a_long_plan_and_keeps_room_for_its_prompt(route):
    with Endpoint() as endpoint:
        converse(model := model_at(endpoint, route))
    assert 16_000 <= limits_in(endpoint)[0] < model.context_window / 2


@pytest.mark.parametrize("route", ["litellm_proxy", "openai", "local"])
def test_claude_behind_a_proxy_is_given_its_limit(route):
    name = f"{route}/claude-sonnet-5-5".removeprefix("local/")
    with Endpoint() as endpoint:
        converse(model_at(endpoint, route, name=name))
    assert limits_in(endpoint) == [128_000]
    assert "max_retries" not in endpoint.requests[0].body


def test_an_alias_gets_a_limit_once_claude_has_answered_and_until_that_is_refused():
    said = {"message": {"content": "Hi."}, "finish_reason": "stop"}
    turn = {"raw": {"model": "claude-sonnet-5-5", "choices": [said], "usage": COUNTS}}
    too_long = (400, "max_tokens is too large for this model's maximum context length")
    with Endpoint([turn, turn, turn | {"fail": [too_long]}, turn]) as endpoint:
        converse(model_at(endpoint, "litellm_proxy/alias"), 4)
    assert limits_in(endpoint) == [None, 128_000, 128_000, None, None]


def test_glm_is_not_asked_to_think_in_an_arm_without_reasoning():
    with Endpoint() as endpoint:
        with pytest.raises(InputError, match="reasoning_effort=none"):
            probe(model_at(endpoint, "zai/glm-5.4", reasoning_effort="none"))
        converse(model_at(endpoint, "zai/glm-5.2", reasoning_effort="none"))
    assert endpoint.requests[0].body["thinking"] == {"type": "disabled"}


@pytest.mark.parametrize("variable", ["AWS_BEARER_TOKEN_BEDROCK", "AWS_SESSION_TOKEN"])
def test_a_clouds_credential_that_an_error_quotes_is_masked(variable, monkeypatch):
    token = "ABSKdummy/0123456789=="
    monkeypatch.setenv(variable, token)
    with Endpoint([{"fail": [(401, f"Refused '{token}' here")]}]) as endpoint:
        failure = failure_of(model_at(endpoint, KIMI))
    assert token in str(endpoint.requests[0].headers)
    assert "dummy" not in str(failure)


@pytest.mark.parametrize(
    "body",
    [{"api_key": "sk-1"}, {"user_config": [{"aws_secret_access_key": "sk-1"}]}, {"apiKey": "sk-1"}],
)
def test_a_secret_among_the_bodys_fields_is_refused(body):
    with pytest.raises(ValidationError) as refusal:
        ModelSettings(name="small", body=body)
    assert "sk-1" not in refusal.value.errors()[0]["msg"]
    ModelSettings(name="small", body={"prompt_cache_key": "a", "eos_token": "b", "api_key": None})


def test_an_address_from_the_environment_names_the_provider(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://openrouter.ai/api/v1")
    assert provider_for(ModelSettings(name="openai/anthropic/claude-sonnet-5.5")).reports_cost


def test_a_regions_price_holds_under_any_ending():
    regional = listed_price("us.anthropic.claude-opus-5-5")
    assert listed_price("us.anthropic.claude-opus-5-5[1m]").tiers == regional.tiers
    assert regional.tiers != listed_price("claude-opus-5-5").tiers


@pytest.mark.parametrize(
    "name", ["anthropic/claude-opus-5-6", "bedrock/us.anthropic.claude-opus-5-6"]
)
def test_a_newer_claude_refuses_the_settings_that_its_forerunner_does(name):
    with Endpoint() as endpoint, pytest.raises(InputError, match="temperature"):
        probe(model_at(endpoint, name, temperature=0.2))
    assert not endpoint.probes


@pytest.mark.parametrize(
    ("pieces", "most"),
    [
        ([b'{"choices": "', *[b"word " * 200_000] * 30], 20),
        ([b'data: {"choices": "', *[b"word " * 200_000] * 30], 20),
        (sse(chunk(content="word " * 20_000)).events * 3000, 200),
    ],
    ids=["whole", "one event", "many events"],
)
def test_an_answer_with_no_end_is_refused_once(answers_with, pieces, most):
    answers_with(lambda *_: Stream(pieces, cut=True, hangs=True))
    with Endpoint() as endpoint:
        failure = failure_of(model_at(endpoint, "local", stall_seconds=5, retry_seconds=1))
    assert f"over the limit of {most} MB" in str(failure)
    assert len(endpoint.requests) == 1
