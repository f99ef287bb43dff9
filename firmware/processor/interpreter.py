"""Runs a program on the host, bit for bit as the core does."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.errors import TridoaError
from tridoa.base.kernel import kernel
from tridoa.config import Config
from tridoa.estimator import pattern_constants, per_source
from tridoa.estimator.direction import FEATURES, OUTPUTS, Socket
from tridoa.estimator.program import INTEGER_OFFSET, Op, Operand, Program, Space, Target
from tridoa.firmware.detection.integer import job_unit
from tridoa.firmware.processor.alu_model import model_mac, model_rsqrt
from tridoa.network.integer import Network

Array = NDArray[Any]
MAC, SELECT = int(Op.MAC), int(Op.SELECT)
MAX_CODE_BITS = 22  # what a float holds beside INTEGER_OFFSET
CHUNK = 128  # sources at a time: all their values stay in the cache


def socket_of(network: Network) -> Socket:
    """Refuses a network that does not fit the core."""
    shape = (network.inputs, network.outputs)
    if shape != (FEATURES, OUTPUTS) and shape not in pattern_constants.SHAPES:
        raise TridoaError(
            f"the core needs a network with {FEATURES} inputs and {OUTPUTS} outputs, not "
            f"{network.inputs} and {network.outputs}"
        )
    features, outputs = network.input_format, network.output_format
    if not features.signed or features.width <= features.fraction:
        raise TridoaError(f"the core's features span [-1, 1), which {features} cannot hold")
    if max(features.width, outputs.width) > MAX_CODE_BITS:
        raise TridoaError(
            f"the network's inputs and outputs must be quantised to at most {MAX_CODE_BITS} bits, "
            f"not {features.width} and {outputs.width}"
        )
    return Socket(*shape, features.fraction, outputs.fraction)


def program_of(config: Config, network: Network) -> Program:
    """What a core of these sizes runs round this network."""
    length, shift = config.core.frame_length, config.instrument.adc_shift
    return per_source.program(socket_of(network), length, job_unit(config), shift)


def exchange(network: Network, predict: Callable[[Array], Array], features: Array) -> Array:
    """The words that come back for these. The network is wired to the low bits of each feature."""
    spare = 32 - network.input_format.width
    codes = (features.view(np.int32) << spare >> spare).astype(np.int64)
    return np.asarray(predict(codes) + INTEGER_OFFSET)


class Interpreter:
    """The processor's model."""

    def __init__(self, program: Program) -> None:
        self.constants = np.array([program.constants], np.float32)
        steps = program.steps
        sizes = dict.fromkeys(Space, 0) | {Space.RESULT: len(steps)}
        for space, number, _ in (operand for step in steps for operand in step.operands):
            sizes[space] = max(sizes[space], number + 1)
        sizes[Space.CONSTANT] = self.constants.size
        *starts, self.height = accumulate(sizes.values(), initial=0)
        firsts = dict(zip(sizes, starts, strict=True))
        inputs = (Space.CONSTANT, Space.JOB, Space.CALIBRATION, Space.NETWORK)
        self.inputs = np.array([(firsts[space], sizes[space]) for space in inputs])

        def row(operand: Operand) -> int:
            return firsts[operand.space] + operand.number

        self.code = np.array(
            [[s.op, *map(row, s.operands), s.b.negated, s.c.negated] for s in steps], np.int64
        )

        def stores(target: Target) -> Array:
            chosen = [i for i, step in enumerate(steps) if step.target == target]
            return np.array(sorted(chosen, key=lambda i: steps[i].field), np.intp)

        self.features, self.fields = stores(Target.FEATURE), stores(Target.RECORD)
        self.pause = int(self.features.max(initial=-1)) + 1

    def __call__(self, jobs: Array, calibration: Array, network: Callable[[Array], Array]) -> Array:
        """Records (n, fields). `network` turns the features of some jobs into its outputs."""
        records = np.empty((len(jobs), len(self.fields)), np.float32)
        jobs, calibration = _floats(jobs), _floats(calibration)
        for start in range(0, len(jobs), CHUNK):
            values = np.empty((self.height, min(CHUNK, len(jobs) - start)), np.float32)
            features = np.empty((values.shape[1], len(self.features)), np.float32)
            program = self.code, self.pause, self.inputs, values
            _before(
                *program, self.constants, jobs[start:], calibration[start:], self.features, features
            )
            _after(*program, _floats(network(features)), self.fields, records[start:])
        return records


def _floats(values: Array) -> Array:
    return np.ascontiguousarray(values, np.float32)


@kernel
def _before(
    code: Array,
    pause: int,
    inputs: Array,
    values: Array,
    constants: Array,
    jobs: Array,
    calibration: Array,
    rows: Array,
    features: Array,
) -> None:
    """The steps before the network. `inputs` has the first row and the count of each space."""
    _load(constants, inputs[0], values)
    _load(jobs, inputs[1], values)
    _load(calibration, inputs[2], values)
    _run(code, values, 0, pause, rows, features)


@kernel
def _after(
    code: Array, pause: int, inputs: Array, values: Array, outputs: Array, rows: Array, out: Array
) -> None:
    _load(outputs, inputs[3], values)
    _run(code, values, pause, len(code), rows, out)


@kernel
def _load(given: Array, place: Array, values: Array) -> None:
    """A row of `given` for each source, or one for all."""
    for word in range(min(place[1], given.shape[1])):
        for n in range(values.shape[1]):
            values[place[0] + word, n] = given[min(n, len(given) - 1), word]


@kernel
def _run(code: Array, values: Array, start: int, stop: int, rows: Array, stored: Array) -> None:
    """Rows are indexed, and unsigned: for a few sources, a view costs more than its sums."""
    count = values.shape[1]
    for step in range(start, stop):
        op, out = code[step, 0], np.uint64(step)
        a, b, c = np.uint64(code[step, 1]), np.uint64(code[step, 2]), np.uint64(code[step, 3])
        b_sign, c_sign = np.float32(1 - 2 * code[step, 4]), np.float32(1 - 2 * code[step, 5])
        if op == MAC:
            for n in range(count):
                x, y, z = values[a, n], b_sign * values[b, n], c_sign * values[c, n]
                values[out, n] = model_mac(x, y, z)
        elif op == SELECT:
            for n in range(count):
                x, y, z = values[a, n], b_sign * values[b, n], c_sign * values[c, n]
                values[out, n] = y if x < 0 else z
        else:
            for n in range(count):
                values[out, n] = model_rsqrt(values[a, n])
    for n in range(count):
        for word in range(len(rows)):
            stored[n, word] = values[rows[word], n]
