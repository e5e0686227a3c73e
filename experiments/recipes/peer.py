"""Runs one of dspy's few-shot optimizers, in dspy's own environment: peer.py OPTIMIZER URL, in the data's folder."""

import json
import math
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import dspy
import numpy as np

NEIGHBOURS = 8


def ngrams(text):
    words = (f" {word} " for word in re.findall(r"\w+", text.lower().removeprefix("text: ")))
    return {word[start : start + size] for word in words for size in (3, 4) for start in range(len(word) - size + 1)}


def embedder(texts):
    """The same measure of likeness as ours, so that the two differ only in what they do with the neighbours."""
    counts = Counter(gram for text in texts for gram in ngrams(text))
    places = {gram: place for place, gram in enumerate(sorted(counts))}

    def embed(batch):
        vectors = np.zeros((len(batch), len(places)), np.float32)
        for vector, text in zip(vectors, batch, strict=True):
            for gram in ngrams(text) & places.keys():
                vector[places[gram]] = math.sqrt(math.log((1 + len(texts)) / counts[gram]))
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)

    return dspy.Embedder(embed, caching=False)


class Constrained(dspy.LM):
    """Tells dspy that this endpoint enforces JSON schemas, so that it loses nothing to replies that do not parse."""

    supports_response_schema = True
    supported_params = frozenset({"response_format", "temperature", "max_tokens"})


class Brief(dspy.JSONAdapter):
    """dspy lists all 77 intents again after each message, where no cache helps. That is too slow on two cores."""

    def user_message_output_requirements(self, signature):
        return "Respond with a JSON object that has the field `intent`."


def correct(example, prediction, *_):
    return example.intent == prediction.intent


def main(name, url):
    def model(phase):
        options = {"api_base": url, "api_key": "unused", "timeout": 3600, "temperature": 0.0, "max_tokens": 60}
        return Constrained(f"hosted_vllm/{phase}", model_type="chat", **options)

    rows = list(map(json.loads, Path("tasks.jsonl").read_text().splitlines()))
    train, test = (
        [dspy.Example(text=x["text"], intent=x["expected"]).with_inputs("text") for x in rows if x["split"] == split]
        for split in ("train", "test")
    )
    intents = Literal[tuple(json.loads(Path("intents.json").read_text()))]
    fields = {"text": (str, dspy.InputField()), "intent": (intents, dspy.OutputField())}
    program = dspy.Predict(dspy.Signature(fields, Path("instructions.txt").read_text()))
    dspy.configure_cache(enable_disk_cache=False)
    dspy.configure(lm=model("search"), adapter=Brief())
    if name == "BootstrapFewShot":
        program = dspy.BootstrapFewShot(metric=correct).compile(program, trainset=train)
    else:  # By default it also runs the model on four neighbours before each call, which only adds tokens here.
        vectors = embedder([example.text for example in train])
        program = dspy.KNNFewShot(NEIGHBOURS, train, vectors, max_bootstrapped_demos=0).compile(program)

    def mark(example):
        with dspy.context(lm=model("test")):
            return correct(example, program(text=example.text))

    with ThreadPoolExecutor(4) as pool:
        print(json.dumps(list(pool.map(mark, test))))


if __name__ == "__main__":
    main(*sys.argv[1:])
