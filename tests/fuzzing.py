"""Damage a file in seeded ways: byte by byte, and value by value where it is JSON."""

import json
import random

BYTES = [
    *(
        each.encode()
        for each in ('"', "'", ",", ";", "\t", "\n", "\r", "{", "}", "[", "]", ":", "\\", "#", "=", "-", " ")
    ),
    *(each.encode() for each in ("\0", "\ufeff", "\u2028", "\u00b2", "\\ud800", "NaN", "1e999", "null", "9" * 5000)),
    *(b"\xff", b"\xff\xfe", b"\x1f\x8b", b"[" * 2000),
]
VALUES = [
    None,
    True,
    -1,
    0,
    2.5,
    10**30,
    10**400,
    1e308,
    float("nan"),
    "",
    "x",
    "\0",
    "\ud800",
    [],
    [[]],
    [None],
    {},
    {"": {}},
]


def damaged(data, count):
    rng = random.Random(0)
    try:
        documents = [json.loads(data)]
    except ValueError:
        try:
            documents = [json.loads(line) for line in data.splitlines()]
        except ValueError:
            documents = None
    for round in range(count):
        yield with_bad_value(documents, rng) if documents and round % 2 else with_bad_bytes(data, rng)


def with_bad_bytes(data, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(data))
        end = rng.choice([start, start + 1, start + rng.randint(2, 20), len(data)])
        data = data[:start] + rng.choice([b"", rng.choice(BYTES), data[start:end] * 2]) + data[end:]
    return data


def with_bad_value(documents, rng):
    documents = json.loads(json.dumps(documents))
    holder, key = documents, rng.randrange(len(documents))
    while isinstance(inner := holder[key], dict | list) and inner and rng.random() < 0.85:
        holder, key = inner, rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
    if rng.random() < 0.15:
        del holder[key]
    else:
        holder[key] = rng.choice(VALUES)
    return "\n".join(map(json.dumps, documents)).encode()
