"""The real `openai` client, against an endpoint on loopback."""

import time

import pytest

from fw_core.curation.questions import Count
from fw_core.errors import FilmWeaverError
from fw_core.vision import captioner as module
from fw_core.vision.captioner import KEY_VARIABLE, Captioner, Unanswered
from tools.stand_ins import Endpoint, completion

GOOD, SECRET = completion({"people": 2}), "sk-not-a-real-key"


def error(status, text="no"):
    return status, {"error": {"message": text}}


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, SECRET)
    monkeypatch.setattr(module, "RETRIES", 2)

    def ask(*replies):
        """The last reply is repeated. None is one that comes too late."""
        left = list(replies)

        def answer(_):
            reply = left.pop(0) if len(left) > 1 else left[0]
            return reply or time.sleep(1.5) or GOOD

        with Endpoint(answer) as endpoint:
            ask.sent = endpoint.requests
            return Captioner(endpoint.url, "eye", tmp_path).ask(["How many?"], Count).people

    yield ask
    assert not any(SECRET in path.read_text() for path in tmp_path.iterdir())


@pytest.mark.parametrize(
    "first", [error(429), error(503), completion("two"), completion({"people": -1}), completion('{"peo', "length")]
)
def test_a_passing_fault_is_got_over_and_no_reply_is_asked_for_twice(ask, first):
    assert ask(first, GOOD) == 2 and len(ask.sent) == 2
    assert ask(error(500)) == 2 and not ask.sent


def test_a_server_with_no_room_for_the_cap_is_asked_without_it(ask):
    assert ask((400, {"error": {"message": "This model's maximum context length is 8192 tokens."}}), GOOD) == 2
    assert ["max_completion_tokens" in sent for sent in ask.sent] == [True, False]


def test_a_time_out_is_tried_again(ask, monkeypatch):
    monkeypatch.setattr(module, "TIMEOUT_SECONDS", 0.5)
    assert ask(None, GOOD) == 2 and len(ask.sent) >= 2


def test_a_cut_off_reply_gets_more_room_and_a_malformed_one_is_told_why(ask):
    assert ask(completion("", "length"), completion({"persons": 1}), completion('```json\n{"people": 3}\n```')) == 3
    assert [sent["max_completion_tokens"] for sent in ask.sent] == [8192, 16384, 16384]
    assert "cannot be used" in ask.sent[2]["messages"][2]["content"]


@pytest.mark.parametrize(
    ("reply", "reason", "paid"),
    [
        (completion(None, refusal=f"I will not, {SECRET}."), "refused: I will not", 1),
        (completion(None, "content_filter"), "content filter", 1),
        (completion('{"peo', "content_filter: PROHIBITED_CONTENT"), "content filter", 1),
        ((200, {"choices": []}), "empty answer", 1),
        (completion("two"), "no usable answer in 3 tries", 3),
    ],
)
def test_a_request_with_no_answer_says_why_and_is_not_paid_for_again(ask, reply, reason, paid):
    for requests in (paid, 0):
        with pytest.raises(Unanswered, match=reason):
            ask(reply)
        assert len(ask.sent) == requests


def test_a_request_that_was_turned_down_can_be_sent_again(ask):
    with pytest.raises(Unanswered, match="too many images") as raised:
        ask(error(400, "too many images"))
    assert raised.value.can_retry and ask(GOOD) == 2


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (error(401, f"Incorrect key {SECRET}"), KEY_VARIABLE),
        (error(400, "API key not valid"), KEY_VARIABLE),
        (error(404), "--captioner"),
        (error(429, "insufficient_quota"), "quota"),
        ((200, "<html>"), "/v1"),
    ],
)
def test_a_fault_that_would_meet_every_request_stops_the_run(ask, reply, advice):
    with pytest.raises(FilmWeaverError, match=advice) as raised:
        ask(reply)
    assert SECRET not in str(raised.value)


def test_only_our_own_key_is_sent(ask, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "another-service")
    assert ask(GOOD) == 2 and "another-service" not in str(ask.sent)
