"""The probes' examples, written again from docs/probes.md, with the engine's random numbers."""

import itertools
import math

MASK = 2**64 - 1


def random_bits(key, index):
    bits = key + (index + 1) * 0x9E3779B97F4A7C15 & MASK
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
    return bits ^ bits >> 31


def different(count, low, high, draws):
    numbers = {}
    while len(numbers) < count:
        numbers[low + next(draws) % (high - low)] = None
    return list(numbers)


def mqar(pairs, length, vocabulary, draws):
    keys = different(pairs, 1, vocabulary // 2, draws)
    values = different(pairs, vocabulary // 2, vocabulary, draws)
    slots = sorted(
        range((length - 2 * pairs) // 2),
        key=lambda slot: -math.log(((next(draws) >> 11) + 1) / 2**53) / (slot + 1) ** -0.99,
    )
    positions = [2 * pairs + 2 * slot for slot in slots[:pairs]]
    ids = [*itertools.chain(*zip(keys, values, strict=True)), *[0] * (length - 2 * pairs)]
    for position, key in zip(positions, keys, strict=True):
        ids[position] = key
    return ids, positions, values


def selective_copy(count, length, vocabulary, draws):
    blank, marker = vocabulary - 2, vocabulary - 1
    followers = [next(draws) % count for _ in range(length - 2 * count - 1)]
    tokens = [next(draws) % blank for _ in range(count)]
    ids = [
        each for i, token in enumerate(tokens) for each in [blank] * followers.count(i) + [token]
    ]
    return [*ids, marker, *[blank] * count], list(range(length - count, length)), tokens


def examples(run, seed, purpose, numbers):
    """Each is its ids, the positions of its answers, and their targets."""
    key = random_bits(seed, 0)
    for byte in purpose.encode():
        key = random_bits(key, byte)
    draw = {"mqar": mqar, "selective_copy": selective_copy}[run["probe"]["name"]]
    sizes = run["probe"]["answers"], run["model"]["context"], run["model"]["vocabulary"]
    return [
        draw(*sizes, map(random_bits, itertools.repeat(random_bits(key, n)), itertools.count()))
        for n in numbers
    ]
