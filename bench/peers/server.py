"""A peer's process. It answers each line of JSON, as `contenders.Peer` sends them, with one."""

import gc
import json
import sys
import time
from typing import Any

import torch

from peers.decoder import Decoder
from peers.products import product_speeds
from peers.training import Trainer
from shapes import Shape, Turn


class Server:
    def __init__(self, device: str) -> None:
        self.device = device
        self.loaded: dict[str, tuple[Trainer, Shape, int]] = {}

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

    def unload(self, name: str) -> None:
        del self.loaded[name]
        gc.collect()

    def train(self, name: str, turn: dict[str, Any]) -> list[float]:
        trainer, shape, length = self.loaded[name]

        def timed_step() -> float:
            ids = torch.randint(shape.vocabulary, (shape.batch, length), device=self.device)
            start = time.perf_counter()
            trainer.step(ids)
            return time.perf_counter() - start

        times = Turn(**turn).take(timed_step)
        torch.cuda.empty_cache()  # The other contenders need the GPU's memory in their turns.
        return times

    def products(self, sizes: list[int], repeats: int) -> dict[str, float]:
        return product_speeds(sizes, repeats)


def main(device: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    server = Server(device)
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(server, method)(**arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
