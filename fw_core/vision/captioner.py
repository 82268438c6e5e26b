"""Structured answers from a vision model at any OpenAI-compatible endpoint. Every reply is kept, and paid for once."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from fw_core.errors import FilmWeaverError
from fw_core.extras import require
from fw_core.store.digest import digest
from fw_core.store.files import atomic
from fw_core.strict import unfenced

Answer = TypeVar("Answer", bound=BaseModel)
# Not OPENAI_API_KEY, which would go to whichever endpoint is named.
KEY_VARIABLE = "FILMWEAVER_API_KEY"
TIMEOUT_SECONDS = 600.0
RETRIES = 8  # by the client, with back-off or as Retry-After says: time-outs, rate limits and server faults
_POLL_SECONDS = 0.2
_ATTEMPTS = 3  # at a reply that is whole and well formed
_TOKENS = 8192  # a reasoning model's thinking counts too
_CAP, _NO_ROOM = "max_completion_tokens", re.compile("max_(completion_)?tokens|context length")
_THIS_REQUEST = (400, 413, 422)  # any other status would meet every request alike


class Unanswered(Exception):
    """One request has no usable answer. If it `may_pass`, nothing was paid for, and it can be sent again."""

    def __init__(self, reason: str, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.may_pass = may_pass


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
    """While a request is out, `waiting` is called several times a second. What it raises ends the request."""

    def __init__(self, endpoint: str, model: str, replies: Path, waiting: Callable[[], None] = lambda: None) -> None:
        require("Captioning", openai="openai")
        from openai import Omit, OpenAI

        if urlsplit(endpoint).scheme not in ("http", "https"):
            raise FilmWeaverError("The endpoint must start with http:// or https://, as in http://127.0.0.1:8080/v1.")
        self.model, self._replies, self._key = model, replies, os.environ.get(KEY_VARIABLE, "").strip()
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
        """The client blocks, so it is given a thread, which must not keep the process from ending."""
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
            said = f"The endpoint answered {error.status_code}: {self._redacted(str(error.body or '')):.300}"
            if error.status_code == 400 and _CAP in request and _NO_ROOM.search(said):  # vLLM does not lower it itself
                return self._send({name: value for name, value in request.items() if name != _CAP})
            if error.status_code in _THIS_REQUEST and "api key" not in said.lower():  # Gemini's 400 for a bad key
                raise Unanswered(said, may_pass=True) from None
            advice = {404: "Check --endpoint and --captioner.", 429: "Check the quota, or lower --requests."}
            check = advice.get(error.status_code, f"Check {KEY_VARIABLE}." if error.status_code < 500 else "")
            raise FilmWeaverError(f"{said}. {check} {carry_on}") from None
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
        content, refusal = (
            self._redacted(getattr(choice.message, name, None) or "") for name in ("content", "refusal")
        )
        return _Reply(content=content, refusal=refusal or None, finish_reason=choice.finish_reason)

    def _reply(self, request: dict[str, Any]) -> _Reply:
        path = self._replies / f"{digest(request)}.json"
        if path.exists():
            return _Reply.model_validate_json(path.read_bytes())
        reply = self._send(request)
        with atomic(path) as draft:
            draft.write_text(reply.model_dump_json(), "utf-8")
        return reply

    def ask(
        self,
        question: Sequence[str | bytes],
        kind: type[Answer],
        fault: Callable[[Answer], str | None] = lambda _: None,
    ) -> Answer:
        """`question` is text and JPEGs. `fault` says what is wrong with an answer, and the model is told."""
        schema = {"name": "answer", "strict": True, "schema": kind.model_json_schema()}
        messages: list[dict[str, Any]] = [{"role": "user", "content": list(map(_content, question))}]
        request = {"model": self.model, "response_format": {"type": "json_schema", "json_schema": schema}}
        tokens, problem = _TOKENS, None
        for _ in range(_ATTEMPTS):
            reply = self._reply(request | {"messages": messages, _CAP: tokens})
            if reply.refusal or (reply.finish_reason or "").startswith("content_filter"):
                raise Unanswered(f"The captioner refused: {reply.refusal or 'its content filter stopped it':.300}")
            if reply.finish_reason == "length":
                tokens, problem = tokens * 2, "It was cut off."
                continue
            try:
                answer = kind.model_validate_json(unfenced(reply.content))
            except ValidationError as error:
                first = error.errors()[0]
                problem = f"{'.'.join(map(str, first['loc'])) or 'The JSON'}: {first['msg']}."
            else:
                if (problem := fault(answer)) is None:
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
    """None if the user has named none."""
    if bool(endpoint) != bool(model):
        raise FilmWeaverError("Give both the endpoint and the captioner, which is the name of the model there.")
    return Captioner(endpoint, model, replies, waiting) if endpoint and model else None
