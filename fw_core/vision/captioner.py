"""Structured answers from a vision model at any OpenAI-compatible endpoint. Every reply is kept, and paid for once."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from threading import Thread
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from fw_core.errors import FilmWeaverError
from fw_core.extras import require
from fw_core.store.digest import digest
from fw_core.store.files import atomic
from fw_core.strict import unfenced

# Not OPENAI_API_KEY, which would go to whichever endpoint is named.
KEY_VARIABLE = "FILMWEAVER_API_KEY"
TIMEOUT_SECONDS = 600.0
RETRIES = 8  # by the client, with back-off or as Retry-After says: time-outs, rate limits and server faults
_POLL_SECONDS = 0.2
_ATTEMPTS = 3  # at a reply that is whole and well formed
_FIRST_TOKEN_LIMIT = 8192  # a reasoning model's thinking counts too
_TOKEN_LIMIT_KEY = "max_completion_tokens"
_TOO_MANY_TOKENS = re.compile("max_(completion_)?tokens|context length")
_REQUEST_ERRORS = (400, 413, 422)  # any other status would meet every request alike


class Unanswered(Exception):
    """One request has no usable answer. With `can_retry`, nothing was paid for, and it can be sent again."""

    def __init__(self, reason: str, can_retry: bool = False) -> None:
        super().__init__(reason)
        self.can_retry = can_retry


class _Reply(BaseModel):
    content: str
    refusal: str | None
    finish_reason: str | None


def _content(item: str | bytes) -> dict[str, Any]:
    if isinstance(item, str):
        return {"type": "text", "text": item}
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/jpeg;base64,{b64encode(item).decode()}"},
    }


class Captioner:
    """A vision model at an endpoint. Its replies are kept in the folder `replies`.

    While a request is out, `waiting` is called several times a second. What it raises ends the request.
    """

    def __init__(self, endpoint: str, model: str, replies: Path, waiting: Callable[[], None] = lambda: None) -> None:
        require("Captioning", openai="openai")
        from openai import Omit, OpenAI

        if urlsplit(endpoint).scheme not in ("http", "https"):
            raise FilmWeaverError("The endpoint must start with http:// or https://, as in http://127.0.0.1:8080/v1.")
        self.model = model
        self._replies = replies
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        account: Any = {"OpenAI-Organization": Omit(), "OpenAI-Project": Omit()}  # also read from the environment
        self._waiting = waiting
        self._client = OpenAI(
            base_url=endpoint,
            api_key=self._key or "none",  # local servers need none, but the client wants one
            timeout=TIMEOUT_SECONDS,
            max_retries=RETRIES,
            default_headers=account,
        )

    def _redacted(self, text: str) -> str:
        return text.replace(self._key, "***") if self._key else text

    def _completion(self, request: dict[str, Any]) -> Any:
        """Sends a request. The client blocks, so it gets a thread, which must not keep the process from ending."""
        outcome: Future[Any] = Future()

        def send() -> None:
            try:
                outcome.set_result(self._client.chat.completions.create(**request))
            except Exception as error:  # noqa: BLE001 (it is raised again in the caller's thread)
                outcome.set_exception(error)

        Thread(target=send, daemon=True).start()
        try:
            while not wait([outcome], _POLL_SECONDS).done:
                self._waiting()
        finally:
            if not outcome.done():
                self._client.close()  # so that it tries no more
        return outcome.result()

    def _send(self, request: dict[str, Any]) -> _Reply:
        import openai

        carry_on = "Finished work is kept, so run the same command to carry on."
        try:
            completion = self._completion(request)
        except openai.APIStatusError as error:
            message = f"The endpoint answered {error.status_code}: {self._redacted(str(error.body or '')):.300}"
            if error.status_code == 400 and _TOKEN_LIMIT_KEY in request and _TOO_MANY_TOKENS.search(message):
                # vLLM refuses a limit that its context cannot hold, and does not lower it itself.
                return self._send({name: value for name, value in request.items() if name != _TOKEN_LIMIT_KEY})
            if error.status_code in _REQUEST_ERRORS and "api key" not in message.lower():  # Gemini's 400 for a bad key
                raise Unanswered(message, can_retry=True) from None
            advice = {404: "Check --endpoint and --captioner.", 429: "Check the quota, or lower --requests."}
            check = advice.get(error.status_code, f"Check {KEY_VARIABLE}." if error.status_code < 500 else "")
            raise FilmWeaverError(f"{message}. {check} {carry_on}") from None
        except (openai.APIConnectionError, json.JSONDecodeError) as error:
            raise FilmWeaverError(f"The endpoint gave no answer ({type(error).__name__}). {carry_on}") from None
        if not hasattr(completion, "choices"):
            raise FilmWeaverError(
                "The endpoint's answer is no chat completion. Check --endpoint, which often ends in /v1."
            )
        # Some servers answer a blocked request with no choice, or a choice with no message.
        choice = completion.choices[0] if completion.choices else None
        if choice is None or (choice.message is None and choice.finish_reason != "length"):
            return _Reply(content="", refusal="it gave an empty answer", finish_reason=None)
        content = self._redacted(getattr(choice.message, "content", None) or "")
        refusal = self._redacted(getattr(choice.message, "refusal", None) or "")
        return _Reply(content=content, refusal=refusal or None, finish_reason=choice.finish_reason)

    def _reply(self, request: dict[str, Any]) -> _Reply:
        """The stored reply to a request, which is sent only if there is none."""
        path = self._replies / f"{digest(request)}.json"
        if path.exists():
            return _Reply.model_validate_json(path.read_bytes())
        reply = self._send(request)
        with atomic(path) as draft:
            draft.write_text(reply.model_dump_json(), "utf-8")
        return reply

    def ask[Answer: BaseModel](
        self,
        question: Sequence[str | bytes],
        kind: type[Answer],
        find_problem: Callable[[Answer], str | None] = lambda _: None,
    ) -> Answer:
        """Asks a question of text and JPEGs, and gives the answer as a `kind`. Raises `Unanswered` if none will do.

        `find_problem` says what is wrong with an answer, if anything. The model is then told, and asked again.
        """
        schema = {"name": "answer", "strict": True, "schema": kind.model_json_schema()}
        messages: list[dict[str, Any]] = [{"role": "user", "content": list(map(_content, question))}]
        request = {"model": self.model, "response_format": {"type": "json_schema", "json_schema": schema}}
        tokens = _FIRST_TOKEN_LIMIT
        problem = None
        for _ in range(_ATTEMPTS):
            reply = self._reply(request | {"messages": messages, _TOKEN_LIMIT_KEY: tokens})
            if reply.refusal or (reply.finish_reason or "").startswith("content_filter"):
                raise Unanswered(f"The captioner refused: {reply.refusal or 'its content filter stopped it':.300}")
            if reply.finish_reason == "length":
                tokens = tokens * 2
                problem = "It was cut off."
                continue
            try:
                answer = kind.model_validate_json(unfenced(reply.content))
            except ValidationError as error:
                first = error.errors()[0]
                problem = f"{'.'.join(map(str, first['loc'])) or 'The JSON'}: {first['msg']}."
            else:
                if (problem := find_problem(answer)) is None:
                    return answer
            correction = f"That answer cannot be used. {problem} Give the whole JSON object again, corrected."
            messages = [
                *messages,
                {"role": "assistant", "content": reply.content},
                {"role": "user", "content": correction},
            ]
        raise Unanswered(f"The captioner gave no usable answer in {_ATTEMPTS} tries. {problem}")


def named_captioner(
    endpoint: str | None, model: str | None, replies: Path, waiting: Callable[[], None] = lambda: None
) -> Captioner | None:
    """The captioner that the user has named, or None if they have named none."""
    if bool(endpoint) != bool(model):
        raise FilmWeaverError("Give both the endpoint and the captioner, which is the name of the model there.")
    return Captioner(endpoint, model, replies, waiting) if endpoint and model else None
