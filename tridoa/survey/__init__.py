"""What is made of a capture's rows: a list of emitters, a summary, and the power spectrum."""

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
    from tridoa.attitude.pointing import Pointing
    from tridoa.engines.locating import prepared, stream
    from tridoa.survey.clustering import EmitterClustering
    from tridoa.survey.spectrogram import Spectrogram

    with prepared(source, **options) as (capture, locator):
        step, spectrogram = locator.record_samples, Spectrogram.of(capture, locator)
        clustering = EmitterClustering(
            locator.config, step // capture.ratio, capture.samples // step, Pointing()
        )
        for rows in stream(capture, locator, watch=spectrogram.watch):
            clustering.add(rows)
        return clustering.emitters(capture.times, spectrogram)
