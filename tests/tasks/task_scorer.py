"""The harness's scoring in plain Python: one choice at a time, in float64."""

import math
import random
import statistics

import torch
from task_rules import detokenize, prompt, words
from tokenizers import Tokenizer

from dense_reference import rms_norm

NORMALIZED = {"arc_easy", "piqa", "sciq", "hellaswag"}


def accuracy(name, hits):
    error = statistics.stdev(hits) / math.sqrt(len(hits))
    return {name: statistics.fmean(hits), name + "_stderr": error}


def bootstrap_error(scores):
    perplexities = [
        math.exp(-statistics.fmean(generator.choices(scores, k=len(scores))))
        for generator in map(random.Random, range(100))
        for _ in range(1000)
    ]
    return torch.tensor(perplexities, dtype=torch.float64).std().item()


class Scorer:
    def __init__(self, dense, folder, length, skip=False, prefix=0):
        self.dense, self.length, self.skip, self.prefix = dense, length, skip, prefix
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    @torch.no_grad()
    def window(self, ids, count):
        """The log-probability of the last `count` ids, and whether each was the likeliest."""
        ids = torch.tensor(ids[-self.length - 1 :])
        table = self.dense.tensors["model.embed_tokens.weight"]
        h = table[ids[:-1]]
        for index, variant in enumerate(self.dense.config["layer_mixers"]):
            if variant == "standard" or not self.skip:
                h = self.dense.layer(index, variant, {"input": h})
        logits = rms_norm(h, self.dense.tensors["model.norm.weight"])[-count:] @ table.T
        score = logits.log_softmax(-1).gather(1, ids[-count:, None]).sum().item()
        return score, logits.argmax(-1).equal(ids[-count:])

    def rolling(self, context, ids):
        windows = [
            self.window(context + ids[: start + self.length], len(ids[start:][: self.length]))
            for start in range(0, len(ids), self.length)
        ]
        return sum(score for score, _ in windows), all(greedy for _, greedy in windows)

    def choice(self, context, choice):
        start = self.encode(context.rstrip())
        return self.rolling(
            start or [self.prefix], self.encode(f"{context} {choice}")[len(start) :]
        )

    def documents(self, originals, texts):
        nats = -sum(self.rolling([self.prefix], self.encode(text))[0] for text in texts)
        size = sum(len(text.encode()) for text in originals)
        return {
            "word_perplexity": math.exp(nats / sum(map(words, originals))),
            "byte_perplexity": math.exp(nats / size),
            "bits_per_byte": nats / size / math.log(2),
        }

    def multiple_choice(self, prompts):
        plain, normalized = [], []
        nats = size = 0
        for context, choices, gold in prompts:
            scores = [self.choice(context, choice)[0] for choice in choices]
            by_length = [
                s / len(c) if c else -math.inf for s, c in zip(scores, choices, strict=True)
            ]
            nats -= scores[gold]
            size += len(f"{context} {choices[gold]}".removeprefix(context.rstrip()).encode())
            plain.append(scores.index(max(scores)) == gold)
            normalized.append(by_length.index(max(by_length)) == gold)
        bits = {"gold_bits_per_byte": nats / size / math.log(2)}
        return accuracy("acc", plain) | accuracy("acc_norm", normalized) | bits

    def metrics(self, task, rows):
        """Under their bare names, without chance and majority."""
        if task == "wikitext":
            pages = [row["page"] for row in rows]
            return self.documents(pages, map(detokenize, pages))
        prompts = [prompt(task, row) for row in rows]
        if task == "lambada_openai":
            scores, greedy = zip(*(self.choice(c, word) for c, [word], _ in prompts), strict=True)
            return accuracy("acc", greedy) | {
                "perplexity": math.exp(-statistics.fmean(scores)),
                "perplexity_stderr": bootstrap_error(scores),
            }
        metrics = self.multiple_choice(prompts)
        return {n: v for n, v in metrics.items() if task in NORMALIZED or "norm" not in n}
