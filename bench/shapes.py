"""What the benchmark trains, and for how long."""

import random
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    hidden: int
    ffn: int
    layers: int
    heads: int
    kv_heads: int
    vocabulary: int
    batch: int
    context: int

    @property
    def tokens(self) -> int:
        return self.batch * self.context

    @property
    def flops_per_token(self) -> int:
        """Of the standard model's matrix products, forward and backward."""
        projections = 2 * self.hidden * (self.hidden + self.hidden // self.heads * self.kv_heads)
        layer = projections + 3 * self.hidden * self.ffn + self.context * self.hidden
        return 6 * (self.layers * layer + self.vocabulary * self.hidden)

    def __str__(self) -> str:
        return (
            f"hidden {self.hidden}, ffn {self.ffn}, {self.layers} layers, "
            f"{self.heads} heads on {self.kv_heads}, vocabulary {self.vocabulary}, "
            f"{self.batch} × {self.context}"
        )


@dataclass(frozen=True)
class Turn:
    """A contender trains until it has both done these steps and spent this time."""

    steps: int
    seconds: float

    def take(self, timed_step: Callable[[], float]) -> list[float]:
        times: list[float] = []
        while len(times) < self.steps or sum(times) < self.seconds:
            times.append(timed_step())
        return times


SHAPES = {
    "cpu": {
        "tiny": Shape(128, 512, 4, 4, 4, vocabulary=4096, batch=16, context=128),
        "wide-vocab": Shape(128, 512, 4, 4, 4, vocabulary=50304, batch=8, context=256),
        "70m": Shape(512, 2048, 6, 8, 8, vocabulary=50304, batch=1, context=2048),
        "long": Shape(256, 1024, 4, 4, 4, vocabulary=4096, batch=2, context=2048),
    },
    "cuda": {
        "70m": Shape(512, 2048, 6, 8, 8, vocabulary=50304, batch=16, context=2048),
        "160m": Shape(768, 3072, 12, 12, 12, vocabulary=50304, batch=16, context=2048),
        "500m": Shape(896, 4864, 24, 14, 14, vocabulary=50304, batch=8, context=2048),
    },
}
VARIANTS = ("mlp", "approx", "nonapprox", "rnd_emb_qk", "fixed_seq_qk", "static_emb_qk")
TOY = Shape(16, 32, 2, 2, 2, vocabulary=300, batch=2, context=16)

PRECISION = {"cpu": "float32", "cuda": "bf16"}
WARM_UP = {"cpu": Turn(1, 0.6), "cuda": Turn(3, 0)}
TURN = {"cpu": Turn(1, 0.6), "cuda": Turn(8, 0)}


def drawn_shapes(seed: int, count: int) -> list[Shape]:
    """Awkward widths and lengths, with grouped queries in every other shape."""
    generator = random.Random(seed)
    shapes = []
    for number in range(count):
        group = 1 if number % 2 else generator.choice((2, 3))
        kv_heads = generator.choice((3, 5) if group == 1 else (1, 2))
        hidden = group * kv_heads * generator.randrange(18, 62, 4)
        context = generator.randrange(65, 700, 2)
        shapes.append(
            Shape(
                hidden,
                ffn=generator.randrange(2 * hidden + 1, 5 * hidden, 2),
                layers=generator.choice((2, 3)),
                heads=group * kv_heads,
                kv_heads=kv_heads,
                vocabulary=generator.randrange(1001, 9000, 2),
                batch=round(2048 / context),
                context=context,
            )
        )
    return shapes


def layer_mixers(variant: str, placement: str, layers: int) -> list[str]:
    """`placement` is uniform or even."""
    return ["standard" if placement == "even" and n % 2 else variant for n in range(layers)]
