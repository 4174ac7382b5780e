"""A peer's process. It answers each line of JSON, as `contenders.Peer` sends them, with one."""

import contextlib
import gc
import json
import sys
import time
from typing import Any

import torch
import torch._functorch.config

from peers.attention import attention_times
from peers.decoder import Decoder
from peers.products import product_speeds
from peers.training import Trainer
from shapes import Shape, Turn


class Server:
    def __init__(self, device: str) -> None:
        self.device = device
        self.loaded: dict[str, tuple[Trainer, Shape, int]] = {}
        self.left_over = 0  # GPU memory that earlier models have not given back.

    def load(
        self, name: str, shape: dict[str, int], layer_mixers: list[str] | None, compiled: bool
    ) -> None:
        """Without `layer_mixers`, the model is transformers'."""
        sizes = Shape(**shape)
        with torch.device(self.device):
            if layer_mixers is None:
                from peers.qwen2 import qwen2_trainer  # Importing transformers takes seconds.

                self.loaded[name] = qwen2_trainer(sizes, compiled), sizes, sizes.context
            else:
                model = Decoder(sizes, layer_mixers)
                if compiled:
                    model.compile_blocks()
                self.loaded[name] = Trainer(model, model), sizes, sizes.context + 1

    def unload(self, name: str) -> int:
        """Returns the most GPU memory that it reserved in its last turn."""
        del self.loaded[name]
        gc.collect()
        if self.device != "cuda":
            return 0
        peak = torch.cuda.max_memory_reserved() - self.left_over
        torch.cuda.empty_cache()
        self.left_over = torch.cuda.memory_reserved()
        return peak

    def precompile(self, shape: dict[str, int], layer_mixers: list[str] | None) -> None:
        """Code is compiled before it runs, so a step that finds no memory has done its job."""
        if self.device == "cuda":
            torch.cuda.set_per_process_memory_fraction(0.11)  # Others compile and test meanwhile.
        self.load("compiled", shape, layer_mixers, compiled=True)
        with contextlib.suppress(torch.OutOfMemoryError):
            self.train("compiled", {"steps": 1, "seconds": 0})
        self.unload("compiled")

    def attention_times(self, shape: dict[str, int]) -> list[dict[str, Any]]:
        return attention_times(Shape(**shape), self.device)

    def train(self, name: str, turn: dict[str, Any]) -> list[float]:
        trainer, shape, length = self.loaded[name]

        def timed_step() -> float:
            ids = torch.randint(shape.vocabulary, (shape.batch, length), device=self.device)
            start = time.perf_counter()
            trainer.step(ids)
            return time.perf_counter() - start

        if self.device == "cuda":
            torch.cuda.reset_peak_memory_stats()  # So that compiling does not count.
        times = Turn(**turn).take(timed_step)
        torch.cuda.empty_cache()  # The other contenders need the GPU's memory in their turns.
        return times

    def products(self, sizes: list[int], repeats: int) -> dict[str, float]:
        return product_speeds(sizes, repeats)


def main(device: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    torch._functorch.config.force_non_lazy_backward_lowering = device == "cuda"  # See precompile.
    server = Server(device)
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(server, method)(**arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
