"""What is made of a capture's rows: files, a list of emitters, and the power spectrum."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tridoa.captures import Source
    from tridoa.results.columns import Block


def emitters(source: Source, **options: Any) -> Block:
    """One line for each emitter in a capture, by rising frequency, as a structured array.

    The options are those of `tridoa.locate`. The rows are not kept, so memory does not grow with
    the capture.
    """
    from tridoa.engines.locating import prepared, stream
    from tridoa.survey.census import Census
    from tridoa.survey.spectrogram import Spectrogram

    with prepared(source, **options) as (capture, locator):
        census, spectrogram = Census.of(capture, locator), Spectrogram.of(capture, locator)
        for rows in stream(capture, locator, watch=spectrogram.watch):
            census.add(rows)
        return census.emitters(capture.times, spectrogram)
