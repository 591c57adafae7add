import numpy as np
import pytest
from scipy.stats import multivariate_normal

from spn.model.leaves.joint_group import Group, pack


@pytest.mark.parametrize(("width", "count"), [(3, 1), (7, 19), (40, 2), (40, 6)])
def test_densities_of_narrow_and_wide_gaussians_with_gaps(width, count):
    random, none = np.random.default_rng(width), np.zeros((4, width))
    means, roots = random.normal(size=(count, width)), random.normal(size=(count, width, width))
    covariances = roots @ roots.transpose(0, 2, 1) + np.eye(width)
    numbers = np.array([pack(np.arange(width), *none, *own) for own in zip(means, covariances, strict=True)])
    x = np.where(random.random((6, width)) < 0.3, np.nan, random.normal(size=(6, width)))
    x[:, 0] = 0.5
    expected = [
        [
            multivariate_normal(m[known], c[np.ix_(known, known)]).logpdf(row[known])
            for m, c in zip(means, covariances, strict=True)
        ]
        for row, known in zip(x, ~np.isnan(x), strict=True)
    ]
    assert Group(numbers, numbers[:, :0], width).log_values(x) == pytest.approx(np.array(expected))
