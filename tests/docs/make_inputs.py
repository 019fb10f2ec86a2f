"""Writes the data that the manual's commands take for the reader's own, into the working folder."""

import csv
import random
import struct
import zlib
from pathlib import Path

SIDE = 16


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def grey_png(rows):
    header = struct.pack(">IIBBBBB", SIDE, SIDE, 8, 0, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


random.seed(1)
for number in range(200):
    folder = Path("my-pictures", "rare" if number < 20 else "common")
    folder.mkdir(parents=True, exist_ok=True)
    picture = grey_png(random.randbytes(SIDE) for _ in range(SIDE))
    (folder / f"{number}.png").write_bytes(picture)

with open("orders.csv", "w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["product", "quantity", "price"])
    for _ in range(300):
        product = random.choice(["tea", "coffee", "cocoa"])
        table.writerow([product, random.randint(1, 30), round(random.uniform(2, 40), 2)])
