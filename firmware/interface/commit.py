"""Moves new settings into use, so that no record is made with a mixture of old and new."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware.hdl.checks import watch
from tridoa.firmware.hdl.staging import Block, delay_strobe
from tridoa.firmware.interface.packetiser import COUNT
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.interface.timestamper import commit_link
from tridoa.firmware.links import settings_layout
from tridoa.firmware.registers import KEPT

BUSY_CLOCKS = 8  # the detection shows `busy` this soon after it is handed a record


def settings_link(first: Settings) -> Any:
    """The `staged` settings hold while a commit is `pending`. `active` are those in use."""
    return wiring.Signature(
        {
            "staged": Out(settings_layout(first.config), init=first.register_values(page=0)),
            "request": Out(1),
            "cancel": Out(1),
            "pending": In(1),
            "committed": In(1),
            "cancelled": In(1),
            "epoch": In(1),
            "active": In(settings_layout(first.config), init=first.register_values(page=0)),
        }
    )


class Commit(Block):
    """Takes a commit through its steps, and holds the `active` settings.

    It waits for the end of an integration at the input, and can be cancelled until then. Once the
    detection has done with the integrations before that, the settings become active. It ends when
    their last job has finished, since that still reads the old page. Only the first step needs
    samples. A reset keeps the page, as it keeps the tables: the other may be old or half written.

    settings          in   layout  the staged settings, the request, and how it stands
    boundary          out  layout  the same for the timestamper, which says when the commit is due
    busy, stopped     in   1 each  the detection is reading; the data path is in reset
    issued, finished  in   6 each  the packetiser's counts of jobs
    active            out  layout  the settings in use
    """

    def __init__(self, first: Settings) -> None:
        super().__init__(
            {
                "settings": In(settings_link(first)),
                "boundary": Out(commit_link(first)),
                "busy": In(1),
                "stopped": In(1),
                "issued": In(COUNT),
                "finished": In(COUNT),
                "active": Out(settings_layout(first.config), init=first.register_values(page=0)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        settings, boundary = self.settings, self.boundary
        m.d.comb += boundary.staged.eq(settings.staged)
        with m.If(settings.request):
            m.d.sync += [boundary.requested.eq(1), settings.pending.eq(1)]
            m.d.sync += settings.cancelled.eq(0)
        with m.If(boundary.taken | settings.cancel):
            m.d.sync += boundary.requested.eq(0)
        withdrawn = settings.cancel & boundary.requested & ~boundary.taken
        with m.If(withdrawn):
            m.d.sync += settings.cancelled.eq(1)

        ready = Signal()
        with m.If(delay_strobe(m, boundary.due, BUSY_CLOCKS)):
            m.d.sync += ready.eq(1)
        with m.If(ready & ~self.busy):
            m.d.sync += ready.eq(0)
        adopting = delay_strobe(m, ready & ~self.busy)

        adopted = Signal.like(self.active, name="adopted")
        kept = Signal.like(self.active, name="kept", reset_less=True)
        older = Signal(COUNT)
        draining = Signal()
        with m.If(adopting):
            m.d.sync += [
                adopted.eq(settings.staged),
                *(kept[n].eq(settings.staged[n]) for n in KEPT),
            ]
            m.d.sync += [settings.epoch.eq(~settings.epoch), older.eq(self.issued), draining.eq(1)]
        drained = draining & ((older == self.finished) | self.stopped)
        with m.If(drained):
            m.d.sync += draining.eq(0)
        m.d.sync += settings.committed.eq(drained)
        with m.If(settings.committed | withdrawn):
            m.d.sync += settings.pending.eq(0)
        m.d.comb += [self.active.eq(adopted), *(self.active[n].eq(kept[n]) for n in KEPT)]
        m.d.comb += settings.active.eq(self.active)
        watch(m, "active", Cat(self.active, settings.epoch), unless=adopting)
        return m
