"""Choosing where a group's runs are played, on the CPU or on accelerators, and in batches of which width.

Both can change the last bit of a result. So the choice depends only on the call and the machine, and never on a timing.
"""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import jax

from jaxbandit.backend import devices
from jaxbandit.backend.devices import Hardware
from jaxbandit.cluster import workers
from jaxbandit.cluster.remote import Remote
from jaxbandit.run.batches import Group


class Place(NamedTuple):
    """The CPU or the accelerators, of this machine or of an executor's workers.

    Attributes:
        wide: Whether these are the devices for wide work.
        hardware: Their hardware.
        workers: The number of batches that they play at once.
        slots: The device of each thread, which is None if the thread waits for an executor.
    """

    wide: bool
    hardware: Hardware
    workers: int
    slots: tuple[jax.Device | None, ...]

    @classmethod
    def of(cls, wide: bool, remote: Remote | None) -> "Place":
        """The place for work that is `wide`, or is not."""
        if remote:
            return cls(wide, remote.hardware[wide], remote.workers, (None,) * remote.slots)
        slots = tuple(workers.devices(wide))
        return cls(wide, Hardware.current(wide), len(slots), slots)


class Places:
    """Places the groups of one stage of a call.

    `widths` has the widths that the call has chosen so far, so that a later stage with fewer runs reuses a compilation.
    """

    def __init__(self, remote: Remote | None, widths: dict[Hashable, int]) -> None:
        self._widths, self._narrow = widths, Place.of(False, remote)
        has_choice = (remote.hardware[True] if remote else Hardware.current(True)) != self._narrow.hardware
        self._wide = Place.of(True, remote) if has_choice else self._narrow

    def choose(self, group: Group, runs: int, left: int, used: Collection[int]) -> tuple[Place, int]:
        """The place and the width for a group of `runs`, of which a store lacks `left`, and has the widths `used`.

        They are those that the call would have without a store, unless it only adds a few runs to stored ones. So a
        call that resumes its own work computes the same numbers.
        """
        place = self._place(group, runs)
        key = group.shape, place.hardware
        whole = self._widths.setdefault(key, group.width(runs, place.workers, place.hardware))
        if left == runs or whole in used:
            return place, whole
        place = self._place(group, left)
        return place, min(whole, group.width(left, place.workers, place.hardware))

    def _place(self, group: Group, runs: int) -> Place:
        return self._wide if devices.is_wide(runs * group.footprint.work, self._narrow.workers) else self._narrow
