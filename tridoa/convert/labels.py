"""The user's labels, and a model's score against them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.special import expit

from tridoa.base.errors import TridoaError
from tridoa.hls.reading import inputs
from tridoa.network.fixed_point import Floats
from tridoa.report.evaluation import Score


@dataclass(frozen=True, eq=False)
class Labels:
    """A row for each input: one class number, a yes or no for each output, or target values."""

    kind: Literal["classes", "binary", "targets"]
    values: Floats
    sigmoid: bool  # the model ends in one, which the hardware leaves out

    @classmethod
    def read(cls, path: Path, rows: int, outputs: int, left_out: str | None) -> Labels:
        """For a model with these `outputs`, which ends in the function `left_out`."""
        values = inputs.read(path, outputs, or_size=1, what="labels")
        if len(values) != rows:
            raise TridoaError(f"{path} has {len(values):,} labels for {rows:,} inputs")
        sigmoid = left_out == "sigmoid"
        two_valued = np.isin(values, (0, 1)).all() or np.isin(values, (-1, 1)).all()
        if values.shape[1] != outputs:
            for row in np.flatnonzero(~np.isin(values, np.arange(outputs)))[:1]:
                raise TridoaError(
                    f"{path} has {values[row, 0]:g} in row {row}, which is not a class from 0 to "
                    f"{outputs - 1}; target values need the shape (n, {outputs})"
                )
            return cls("classes", values[:, 0], sigmoid)
        one_hot = two_valued and ((values == 1).sum(axis=1) == 1).all()
        if outputs > 1 and (one_hot or left_out == "softmax"):
            return cls("classes", values.argmax(axis=1).astype(float), sigmoid)
        return cls("binary" if two_valued else "targets", values, sigmoid)

    def score(self, keras: Floats, hardware: Floats) -> Score:
        """Of two sets of outputs, both before any final softmax or sigmoid."""
        metric: Literal["accuracy (%)", "RMS error"] = "accuracy (%)"
        both, truth = np.stack([keras, hardware]), self.values
        if self.kind == "classes":
            rule = "the largest output names the class"
            scores = 100 * np.mean(both.argmax(axis=2) == truth, axis=1)
        elif self.kind == "binary":
            # Without a sigmoid, the file does not say whether outputs are logits or probabilities.
            right = {
                threshold: 100 * np.mean((both > threshold) == (truth == 1), axis=(1, 2))
                for threshold in ([0] if self.sigmoid else [0, 0.5])
            }
            threshold = max(right, key=lambda each: right[each][0])
            rule, scores = f"an output above {threshold} is a yes", right[threshold]
        else:
            metric, rule = "RMS error", "each is an output's target value"
            errors = (expit(both) if self.sigmoid else both) - truth
            scores = np.sqrt(np.mean(errors**2, axis=(1, 2)))
        return Score(metric=metric, rule=rule, rows=len(truth), keras=scores[0], hardware=scores[1])
