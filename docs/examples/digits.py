"""Complete handwritten digits of which the lower half is hidden, by Max-Product and by exact MAP.

    python digits.py [PICTURE.png]

The digits are those that scikit-learn ships (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository).
"""

import sys

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import spn

LEVELS = 3  # Blank, grey and ink.
GIVEN, COMPLETED, HIDDEN = to_rgb("#1f2933"), to_rgb("#d1480f"), to_rgb("#dde2e8")

digits = load_digits()
pixels = digits.data * LEVELS // 17
train, test, labels = pixels[:1500], pixels[1500:], digits.target[1500:]
is_hidden = np.arange(64) >= 32
halves = np.where(is_hidden, np.nan, test)

network = spn.learn(train, types=range(LEVELS), trees=4)
heuristic = spn.impute(network, halves, rule="max-product")
exact = spn.impute(network, halves)

gain = spn.log_probability(network, exact) - spn.log_probability(network, heuristic)
print(f"Exact MAP finds a likelier completion for {(gain > 1e-9).sum()} of {len(test)} digits.")
for name, completed in ("Max-Product", heuristic), ("Exact MAP", exact):
    print(f"{name} gets {(completed == test)[:, is_hidden].mean():.1%} of the hidden pixels right.")


def picture(row, lower_colour):
    ink = (row / (LEVELS - 1))[:, None]
    colours = 1 - ink * (1 - np.where(is_hidden[:, None], lower_colour, GIVEN))
    return np.where(np.isnan(colours), HIDDEN, colours).reshape(8, 8, 3)


shown = [((labels == digit) * (1 + (gain > 1e-9))).argmax() for digit in range(10)]
lines = {"Original": test, "Given": halves, "Max-Product": heuristic, "Exact MAP": exact}
figure = Figure(figsize=(8, 3.1), layout="constrained")
grid = figure.subplots(len(lines), len(shown), subplot_kw={"xticks": [], "yticks": []})
for axes, (name, rows) in zip(grid, lines.items(), strict=True):
    axes[0].set_ylabel(name, rotation=0, ha="right", va="center")
    for cell, index in zip(axes, shown, strict=True):
        cell.imshow(picture(rows[index], GIVEN if rows is test else COMPLETED))
        cell.spines[:].set_color(HIDDEN)
for cell, index in zip(grid[-1], shown, strict=True):
    cell.set_xlabel(f"{np.exp(gain[index]):.3g}\N{MULTIPLICATION SIGN}", fontsize=9)
caption = "How much likelier the exact completion is, on the first test image of each digit where they differ"
figure.supxlabel(caption, fontsize=9)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "digits.png", dpi=100)
