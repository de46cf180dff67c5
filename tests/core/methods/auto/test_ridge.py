import numpy as np
import pytest
from sklearn.linear_model import Ridge

from core.methods.auto.ridge import Smoother


@pytest.mark.parametrize("groups", [np.arange(15), np.repeat([4, 0, 9, 2, 7], [1, 2, 2, 4, 6])])
@pytest.mark.parametrize("width", [3, 40])
def test_the_closed_form_equals_refitting_without_each_group(groups, width):
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(15, width)) + 2, rng.normal(size=(15, 2))
    smoother = Smoother(features @ features.T, groups)
    held = smoother.held(targets, 0.3)
    for group in np.unique(groups):
        out = groups == group
        refit = Ridge(0.3).fit(features[~out], targets[~out]).predict(features[out])
        np.testing.assert_allclose(held[out], refit - targets[~out].mean(axis=0), atol=1e-8)
    weights = features.T @ smoother.dual(targets, 0.3)
    np.testing.assert_allclose(weights.T, Ridge(0.3).fit(features, targets).coef_, atol=1e-8)
