"""A local embedding model: a Hugging Face repository's ONNX file, run inside this process."""

import asyncio
import importlib.util
import json
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lineage_dagster.errors import Stop
from lineage_dagster.providers.apis.base import Completion
from lineage_dagster.providers.apis.embeddings import Embeddings
from lineage_dagster.providers.budget import Budget
from lineage_dagster.providers.local.hub import download
from lineage_dagster.providers.reply_limit import ReplyLimits
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.weights import SMALL_EMBEDDING_MODEL, Weights

_ONNX_FILE = "onnx/model.onnx"
_MOST_TOKENS = 512
_USE_ANOTHER = f'name a repository with an embedding model in {_ONNX_FILE}, such as "{SMALL_EMBEDDING_MODEL}"'
_FIX = f"For embeddings, {_USE_ANOTHER}."

_one_at_a_time = threading.Lock()


async def embedded(request: Request, budget: Budget) -> Completion:
    model = request.settings.model
    assert model._weights
    parts = [message["content"][0] for message in request.messages]
    if not all("text" in part for part in parts):
        raise Stop(
            f"{model.name} embeds texts, and was sent tokens. In LangChain, pass "
            "check_embedding_ctx_length=False."
        )
    limits = ReplyLimits(model)
    await budget.reserve([request], lambda: limits.range_for(limits.first_try(0)))
    body = await asyncio.to_thread(_response, model._weights, [part["text"] for part in parts])
    return Embeddings(model).completion(body)


def _response(weights: Weights, texts: list[str]) -> dict[str, Any]:
    """Each text is run by itself, so that its vector does not depend on the others in its request."""
    with _one_at_a_time:
        vectors, counts = zip(*map(_encoder(weights).encoded, texts), strict=True)
    data = [{"embedding": vector} for vector in vectors]
    return {"model": weights.name, "data": data, "usage": {"prompt_tokens": sum(counts)}}


@cache
def _encoder(weights: Weights) -> "_Encoder":
    if not all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise Stop("Model.local() needs the `local` extra. In a clone, run: pip install '.[local]'")
    return _Encoder(weights)


class _Encoder:
    def __init__(self, weights: Weights) -> None:
        import onnxruntime
        import tokenizers

        self._weights = weights
        name = weights.filename or _ONNX_FILE
        if not str(weights.path or name).endswith(".onnx"):
            raise Stop(f"{weights.name} is no ONNX file, so it cannot embed. {_FIX}")
        config = json.loads(self._file("config.json").read_bytes())
        if any(kind.endswith("ForCausalLM") for kind in config.get("architectures") or ()):
            raise Stop(f"{weights.name} writes text, and makes no embeddings. {_FIX}")
        vocabulary = self._file("tokenizer.json")
        path = weights.path or self._file(name)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        onnxruntime.disable_telemetry_events()
        longest = min(config.get("max_position_embeddings", _MOST_TOKENS), _MOST_TOKENS)
        self._truncation = tokenizers.Truncation(longest)
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(vocabulary).compile()
            self._model = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # neither library has a class of its own for all its errors
            raise Stop(f"Cannot load {weights.name} ({error}). {_FIX}") from None

    def encoded(self, text: str) -> tuple[list[float], int]:
        """The mean of the text's token vectors, at length 1, and the number of tokens that were read."""
        tokens = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        offered = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        try:
            inputs = {
                need.name: np.array([offered[need.name]], np.int64) for need in self._model.get_inputs()
            }
            [[states], *_] = self._model.run(None, inputs)
        except Exception as error:
            raise Stop(f"{self._weights.name} cannot embed a text ({error}). {_FIX}") from None
        vector = np.atleast_2d(states).mean(axis=0)
        return (vector / np.linalg.norm(vector)).tolist(), len(tokens.ids)

    def _file(self, name: str) -> Path:
        """A file of the repository. For a model on disk, it lies beside that or one folder up."""
        if (path := self._weights.path) is None:
            return download(self._weights, name, _USE_ANOTHER)
        for folder in path.parents[:2]:
            if (folder / name).is_file():
                return folder / name
        raise Stop(f"There is no {name} beside {path}. Copy it there from the model's repository.")
