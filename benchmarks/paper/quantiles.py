"""The quantile regressors behind the CQC baselines. Each returns (rows, levels) for `new` rows."""

from itertools import pairwise

import numpy as np
from quantile_forest import RandomForestQuantileRegressor
from sklearn.preprocessing import StandardScaler

from coverset.arrays import Floats

_HIDDEN = (64, 64)
_RATE, _BATCH, _MOST_EPOCHS, _PATIENCE = 0.001, 64, 500, 20


def forest_quantiles(
    features: Floats, targets: Floats, levels: Floats, new: Floats, seed: int
) -> Floats:
    forest = RandomForestQuantileRegressor(
        100, min_samples_split=3, max_samples_leaf=None, random_state=seed
    )
    return np.asarray(forest.fit(features, targets).predict(new, quantiles=levels.tolist()))


def network_quantiles(
    features: Floats, targets: Floats, levels: Floats, new: Floats, seed: int
) -> Floats:
    """A ReLU network on the pinball loss, which scikit-learn's MLP does not offer.

    Trained by Adam, and stopped at its best epoch on a fifth of the rows.
    """
    random = np.random.default_rng(seed)
    scaler = StandardScaler().fit(features)
    features = scaler.transform(features)
    validation, training = np.split(random.permutation(len(targets)), [len(targets) // 5])
    # The last row of a layer is its bias.
    layers = [
        random.uniform(-1, 1, (inputs + 1, outputs)) / np.sqrt(inputs)
        for inputs, outputs in pairwise((features.shape[1], *_HIDDEN, len(levels)))
    ]
    layers[-1][-1] = np.quantile(targets[training], levels)
    moments = [np.zeros((2, *layer.shape)) for layer in layers]
    best_layers, best_loss, best_epoch, step = layers, np.inf, 0, 0
    for epoch in range(_MOST_EPOCHS):
        for batch in np.split(random.permutation(training), range(_BATCH, len(training), _BATCH)):
            step += 1
            rate = _RATE * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
            gradients = _gradients(layers, features[batch], targets[batch], levels)
            for layer, gradient, (mean, square) in zip(layers, gradients, moments, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.001 * (gradient**2 - square)
                layer -= rate * mean / (np.sqrt(square) + 1e-8)
        errors = targets[validation, None] - _activations(layers, features[validation])[-1]
        loss = (errors * (levels - (errors < 0))).mean()
        if loss < best_loss:
            best_layers, best_loss, best_epoch = [layer.copy() for layer in layers], loss, epoch
        elif epoch - best_epoch >= _PATIENCE:
            break
    return _activations(best_layers, scaler.transform(new))[-1]


def _activations(layers: list[Floats], features: Floats) -> list[Floats]:
    values = [features]
    for layer in layers:
        linear = values[-1] @ layer[:-1] + layer[-1]
        values.append(linear if layer is layers[-1] else np.maximum(linear, 0))
    return values


def _gradients(
    layers: list[Floats], features: Floats, targets: Floats, levels: Floats
) -> list[Floats]:
    *inputs, outputs = _activations(layers, features)
    slope = ((targets[:, None] < outputs) - levels) / len(targets)
    gradients = []
    for layer, values in zip(layers[::-1], inputs[::-1], strict=True):
        gradients.append(np.vstack([values.T @ slope, slope.sum(axis=0)]))
        slope = slope @ layer[:-1].T * (values > 0)
    return gradients[::-1]
