"""What is made of a capture's rows: a list of emitters, a summary, and the power spectrum."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

if TYPE_CHECKING:
    from tridoa.captures import Source
    from tridoa.engines.options import Options
    from tridoa.results.columns import Block


def emitters(source: Source, **options: Unpack[Options]) -> Block:
    """One line for each emitter in a capture, by rising frequency, as a structured array.

    The options are those of `tridoa.locate`. The rows are not kept, so memory does not grow with
    the capture.
    """
    from tridoa.captures import Capture
    from tridoa.engines.scan import scanning
    from tridoa.survey.clustering import EmitterClustering
    from tridoa.survey.spectrogram import Spectrogram

    with scanning(source, **options) as scan:
        clustering, spectrogram = EmitterClustering.of(scan), None
        if isinstance(scan.source, Capture):
            spectrogram = Spectrogram.of(scan.source, scan.locator)
        for rows in scan.rows(spectrogram.watch if spectrogram else None):
            clustering.add(rows)
        return clustering.emitters(scan.times, spectrogram)
