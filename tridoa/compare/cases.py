"""The paper's three cases: reading the trained networks, and scoring them as the paper does."""

from __future__ import annotations

from copy import deepcopy
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from tridoa.base.errors import TridoaError
from tridoa.compare.figures import PaperCase, PaperTraining
from tridoa.compare.measure import BLOCK_FRAMES
from tridoa.compare.methods import SAMPLE_RATE_HZ, Paper
from tridoa.compare.scenes import SCENES
from tridoa.sky.geometry import Floats, angles_deg
from tridoa.training.paper.perceptron import CASES_DB, PaperNetwork, case_file

SNR_DB = (0, 5, 10, 15, 20, 25, 30, 40, 50, 60)
SCENE = SCENES["polarised"]


def load(folder: Path) -> dict[int, PaperNetwork]:
    """Whichever cases `tridoa paper` has written in `folder`."""
    paths = {case: path for case in CASES_DB if (path := case_file(folder, case)).is_file()}
    if not paths:
        raise TridoaError(
            f"{folder} holds no case1.npz, case2.npz or case3.npz; `tridoa paper` writes them"
        )
    networks = {case: PaperNetwork.load(path) for case, path in paths.items()}
    for case, network in networks.items():
        try:
            PaperTraining.model_validate(network.training)
        except ValidationError as error:
            key = error.errors()[0]["loc"][0]
            raise TridoaError(f"{paths[case]} has no usable {key}; train it again") from None
        if network.training.get("case") != case:
            raise TridoaError(f"{paths[case]} was not trained for case {case}")
    return networks


def evaluate(
    rng: np.random.Generator, case: int, network: PaperNetwork, integrations: int
) -> PaperCase:
    """Each output's error at each SNR, and answers from over the case's own range of SNR."""
    paper, to_mhz = Paper(network, SCENE), np.array([1, 1, SAMPLE_RATE_HZ / 1e6])

    def answers(snr_db: Floats) -> tuple[Floats, Floats]:
        same = deepcopy(rng)  # the same waves at every SNR, as in the paper
        actual, predicted = [], []
        for block in np.split(snr_db, range(BLOCK_FRAMES, integrations, BLOCK_FRAMES)):
            counts, waves, _ = SCENE.signals(same, len(block), block)
            actual.append(np.hstack([*angles_deg(waves.toward), waves.frequency_cycles]))
            predicted.append(paper.estimate(counts))
        return np.vstack(actual) * to_mhz, np.vstack(predicted) * to_mhz

    errors = np.array([np.subtract(*answers(np.full(integrations, float(snr)))) for snr in SNR_DB])
    errors[..., 0] = (errors[..., 0] + 180) % 360 - 180
    actual, predicted = answers(rng.uniform(*CASES_DB[case], integrations))
    return PaperCase(
        training=PaperTraining.model_validate(network.training),
        snr_db=list(SNR_DB),
        rmse=np.sqrt(np.mean(errors**2, 1)).tolist(),
        median_error=np.median(np.abs(errors), 1).tolist(),
        actual=actual.round(3).tolist(),
        predicted=predicted.round(3).tolist(),
    )
