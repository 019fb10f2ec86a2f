"""Runs that went back, in the loader behind `tensorboard --load_fast=false`."""

import shutil
import struct
import unittest

from support import SCRATCH, images, master, train
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event

EVENTS = "tensorboard/events.out.tfevents.0.quadrille"
CELLS = 4


def curve(reader):
    return [event.step for event in reader.Reload().Tensors("generator_loss/mean")]


def reader_of(run):
    return EventAccumulator(str(run / "tensorboard"), size_guidance={"tensors": 0})


def as_first_released(run):
    """Takes out the start at step 0, which that release did not write."""
    rest, kept = (run / EVENTS).read_bytes(), b""
    while rest:
        end = 16 + struct.unpack_from("<Q", rest)[0]
        event = Event.FromString(rest[12 : end - 4])
        if event.step or not event.HasField("session_log"):
            kept += rest[:end]
        rest = rest[end:]
    (run / EVENTS).write_bytes(kept)


class GoingBack(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.original = train("whole", images(), grid__size=2, network__width=16)
        cls.lines = (cls.original / "metrics.csv").read_text().splitlines(keepends=True)

    def setUp(self):
        self.folder = shutil.copytree(self.original, SCRATCH / self.id())

    def reach(self, iteration):
        (self.folder / "metrics.csv").write_text("".join(self.lines[: 1 + iteration * CELLS]))
        master("report", self.folder)

    def assert_follows(self):
        watching = reader_of(self.folder).Reload()
        for iteration in (2, 4, 3, 4):
            self.reach(iteration)
            for reader in (watching, reader_of(self.folder)):
                self.assertEqual(curve(reader), list(range(1, iteration + 1)))

    def test_a_new_file(self):
        self.assert_follows()

    def test_a_file_without_a_start(self):
        as_first_released(self.folder)
        self.assert_follows()

    def test_a_file_that_doubles_back_is_mended(self):
        self.reach(2)
        self.reach(4)
        as_first_released(self.folder)
        reader = reader_of(self.folder)
        self.assertNotEqual(curve(reader), [1, 2, 3, 4])
        master("report", self.folder)
        self.assertEqual(curve(reader), [1, 2, 3, 4])
        self.assertTrue(reader.Tensors("samples/real"))
        self.assertTrue(reader.Tensors("samples/generated"))


if __name__ == "__main__":
    unittest.main()
