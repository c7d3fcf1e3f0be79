"""Gradient descent on a logistic loss of each group's highest margin, log₂(z / tolerance)."""

import numpy as np
from scipy.special import expit

from fitting.examples import gather
from monitor.detect.detectors.auto.context import CONTEXT, EXCUSING, INPUTS
from monitor.detect.detectors.auto.model import VIEW_COUNT
from monitor.detect.detectors.auto.network import HIDDEN_BIAS, OUTPUT, OUTPUT_BIAS, SHAPE

ROUNDS, EPOCHS, STEPS, BATCH = 3, 12, 60, 1024
CONTENDERS = 3
"""Of each group, for an epoch: its highest candidate, and others drawn from near the top."""
SLOPE = 2.0
"""Log-odds for each doubling of z."""
LEARNING_RATE = 0.01
WEIGHT_DECAY = 1e-3
INPUT_NOISE = 0.15
SLACK = 0.3
"""How far under the least tolerance the output still has a gradient."""

_RISING = [
    CONTEXT.fields[name][1] // 4 + index
    for name in EXCUSING
    for index in range(CONTEXT[name].itemsize // 4)
]


def fit(all_series, seed=0):
    random, weights = np.random.default_rng(seed), np.zeros(SHAPE, np.float32)
    weights[OUTPUT_BIAS, 0] = 1.0
    for _ in range(ROUNDS):
        weights = train(gather(all_series, weights), random)
    return weights


def train(examples, random):
    weights = np.zeros(SHAPE, np.float32)
    weights[:INPUTS] = random.normal(0, 0.1, weights[:INPUTS].shape)
    weights[OUTPUT] = random.normal(0, 0.05, SHAPE[1])
    weights[HIDDEN_BIAS], weights[OUTPUT_BIAS, 0] = 0.1, 0.8
    importance = examples.weight / examples.weight[examples.is_fault].sum()
    mean, square, step = np.zeros_like(weights), np.zeros_like(weights), 0
    for epoch in range(EPOCHS):
        contenders, margins = _contenders(examples, weights, random)
        # Healthy groups far from an alert add little, so they are drawn less and weigh more.
        easy = np.clip(np.exp(SLOPE * np.minimum(margins + SLACK, 0)), 0.02, 1)
        odds = importance * np.where(examples.is_fault, 1, easy)
        chances = odds / odds.sum()
        for groups in random.choice(len(odds), (STEPS, BATCH), p=chances):
            scale = importance[groups] / chances[groups] / BATCH
            gradient = _gradient(examples, weights, groups, contenders[groups], scale, random)
            # Adam (Kingma and Ba, 2015).
            step += 1
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            rate = LEARNING_RATE * (1.02 - epoch / EPOCHS)
            weights -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-7)
            weights[_RISING] *= weights[_RISING] * weights[OUTPUT] >= 0
    return weights


def forward(weights, inputs):
    """The hidden units, and the output, as `network.tolerance` works them out for one."""
    hidden = np.maximum(inputs @ weights[:INPUTS] + weights[HIDDEN_BIAS], 0)
    return hidden, hidden @ weights[OUTPUT] + weights[OUTPUT_BIAS, 0]


def _contenders(examples, weights, random):
    margins = examples.z - np.maximum(forward(weights, examples.inputs)[1], examples.least - SLACK)
    chosen, drawn = (
        [_highest(examples.group, margins)],
        margins + random.gumbel(0, 0.25, len(margins)),
    )
    for _ in range(CONTENDERS - 1):
        drawn[chosen[-1]] -= 100
        chosen.append(_highest(examples.group, drawn))
    return np.stack(chosen, axis=1), margins[chosen[0]]


def _highest(group, values):
    peaks = np.maximum.reduceat(values, np.flatnonzero(np.diff(group, prepend=-1)))
    places = np.flatnonzero(values == peaks[group])
    return places[np.unique(group[places], return_index=True)[1]]


def _gradient(examples, weights, groups, contenders, scale, random):
    inputs = examples.inputs[contenders]
    noise = random.standard_normal((BATCH, 1, INPUTS - VIEW_COUNT), np.float32)
    inputs[:, :, VIEW_COUNT:] += INPUT_NOISE * noise
    hidden, output = forward(weights, inputs.reshape(-1, INPUTS))
    lowest = examples.least[contenders].ravel() - SLACK
    margins = examples.z[contenders].ravel() - np.maximum(output, lowest)
    best = CONTENDERS * np.arange(BATCH) + margins.reshape(BATCH, -1).argmax(axis=1)
    is_fault = examples.is_fault[groups]
    error = scale * SLOPE * (is_fault - expit(SLOPE * margins[best]))
    error = np.where(is_fault & (output < lowest)[best], 0, error).astype(np.float32)
    behind = np.outer(error, weights[OUTPUT]) * (hidden[best] > 0)
    gradient = WEIGHT_DECAY * weights
    gradient[:INPUTS] += inputs.reshape(-1, INPUTS)[best].T @ behind
    gradient[OUTPUT] += error @ hidden[best]
    gradient[HIDDEN_BIAS], gradient[OUTPUT_BIAS, 0] = behind.sum(axis=0), error.sum()
    return gradient
