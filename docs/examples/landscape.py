"""Learn where a function of 20 settings is least, from examples, and find that point in linear time."""

import numpy as np
import pandas as pd

from spn import semirings as sr


def best_settings(loads):
    """Each of ten loads decides two settings, whose best values jump when the load passes a half."""
    return np.hstack((loads + 2 * (loads > 0.5), -(loads**2)))


random = np.random.default_rng(0)
loads, inputs = random.random((300, 10)), [f"load{i}" for i in range(10)]
outputs = [f"setting{i}" for i in range(20)]
learned = sr.learn_min_sum(pd.DataFrame(np.hstack((loads, best_settings(loads))), columns=inputs + outputs))

new = random.random(10)
witness = sr.total(learned, sr.MIN_SUM, given=dict(zip(inputs, new, strict=True))).witness
error = np.abs([witness[name] for name in outputs] - best_settings(new)).mean()
print(f"{learned.size:,} edges; the predicted settings are off by {error:.3f} on average")
assert error < 0.05
