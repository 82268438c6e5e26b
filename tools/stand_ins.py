"""What curation needs, made small for tests and benchmarks: a base model, a captioning endpoint and footage."""

import json
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any, Self

import torch

from fw_core.demo.world import Scenes, Takes, draw_casts
from fw_core.media import video
from fw_core.media.pictures import Picture
from tools.demo_pictures import filmed

Reply = tuple[int, Any]  # a status, and a JSON body


def save_base(folder: Path, transformer: Any = None) -> None:
    """Saves a base model of HunyuanVideo's real classes, with tiny random weights and a tokenizer of letters."""
    from diffusers import AutoencoderKLHunyuanVideo, FlowMatchEulerDiscreteScheduler, HunyuanVideoPipeline
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import CLIPTextConfig, CLIPTextModel, LlamaConfig, LlamaModel, PreTrainedTokenizerFast

    letters = {letter: index for index, letter in enumerate("?abcdefghijklmnopqrstuvwxyz")}
    by_letter = Tokenizer(models.BPE(letters, [], unk_token="?"))
    by_letter.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=by_letter, pad_token="?")
    small = {"vocab_size": 27, "intermediate_size": 8, "num_attention_heads": 2, "bos_token_id": 1, "eos_token_id": 2}
    torch.manual_seed(0)
    HunyuanVideoPipeline(
        transformer=transformer,
        vae=AutoencoderKLHunyuanVideo(block_out_channels=(8, 8, 8, 8), layers_per_block=1, norm_num_groups=4),
        text_encoder=LlamaModel(LlamaConfig(hidden_size=32, num_hidden_layers=3, **small)),
        text_encoder_2=CLIPTextModel(CLIPTextConfig(hidden_size=768, num_hidden_layers=1, **small)),
        tokenizer=tokenizer,
        tokenizer_2=tokenizer,
        scheduler=FlowMatchEulerDiscreteScheduler(),
    ).save_pretrained(folder)


def write_demo_video(path: Path, scenes: Sequence[Sequence[int]], seed: int, size: int = 96) -> None:
    """Writes an MP4 of the demo world. `scenes` has the number of frames in each scene's shots."""
    rng = torch.Generator().manual_seed(seed)

    def pictures() -> Iterator[Picture]:
        for lengths in scenes:
            scene = Scenes.draw(1, rng)
            for length in lengths:
                yield from filmed(scene, Takes.draw(draw_casts(1, rng), rng), length, size)

    video.write(path, pictures(), Fraction(24), video.DELIVERY["mp4"])


def completion(content: Any, finish_reason: str = "stop", **message: Any) -> Reply:
    """A successful chat completion with this content, which is sent as JSON unless it is text."""
    text = content if isinstance(content, str | None) else json.dumps(content)
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text, **message}}
    return 200, {"id": "1", "object": "chat.completion", "created": 0, "model": "eye", "choices": [choice]}


def agreeable(request: dict[str, Any]) -> Reply:
    """A well-formed answer to any of curation's questions."""
    fields = request["response_format"]["json_schema"]["schema"]["properties"]
    if "people" in fields:
        return completion({"people": 1})
    if "verdict" in fields:
        return completion({"verdict": "accurate", "caption": ""})
    captions = [f"[1] moves{' on' * shot}, at dusk." for shot in range(fields["captions"]["minItems"])]
    return completion({"characters": ["a bright shape with eyes"], "captions": captions})


class Endpoint:
    """Chat completions on loopback. `requests` has each body that was sent, with its `headers`."""

    def __init__(self, answer: Callable[[dict[str, Any]], Reply] = agreeable) -> None:
        self.requests: list[dict[str, Any]] = []
        requests = self.requests

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                requests.append(request | {"headers": dict(self.headers)})
                status, body = answer(request)
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After", "0.01")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_: Any) -> None:
                """Standard error is the product's."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self) -> Self:
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
