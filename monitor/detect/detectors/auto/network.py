"""The fitted part of `auto`: a small network from a view's context to its tolerance, in σ.

`make fit-auto` writes its weights to `parameters.json`.
"""

from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.core.jit import Records, rarely
from monitor.detect.detectors.auto.context import CONTEXT, INPUTS

HIDDEN = 32
BASE = 5.4
"""The tolerance at an output of 0. Each unit of output doubles it."""
PARAMETERS = Path(__file__).with_name("parameters.json")

Weights = NDArray[np.float32]
"""A row for each input, then the hidden biases, the output's weights, and its bias."""
HIDDEN_BIAS, OUTPUT, OUTPUT_BIAS = range(INPUTS, INPUTS + 3)
SHAPE = INPUTS + 3, HIDDEN

WORKSPACE = np.dtype(
    {
        "names": ["context", "inputs", "hidden"],
        "formats": [CONTEXT, ("f4", (INPUTS,)), ("f4", (HIDDEN,))],
        "offsets": [0, 0, CONTEXT.itemsize],  # `inputs` is the context, as a vector
    }
)


@cache
def shipped_weights() -> Weights:
    return np.array(msgspec.json.decode(PARAMETERS.read_bytes())["weights"], np.float32)


@rarely
def tolerance(workspace: Records, weights: Weights) -> float:
    hidden = workspace.hidden
    for unit in range(HIDDEN):
        hidden[unit] = weights[HIDDEN_BIAS, unit]
    for index in range(INPUTS):
        value = workspace.inputs[index]
        # LLVM would unroll a loop of known length, and then not vectorise it.
        for unit in range(weights.shape[1] if value else 0):
            hidden[unit] += value * weights[index, unit]
    output = weights[OUTPUT_BIAS, 0]
    for unit in range(HIDDEN):
        output += max(hidden[unit], np.float32(0)) * weights[OUTPUT, unit]
    return float(BASE * 2.0**output)
