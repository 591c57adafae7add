"""The reliability polynomial of a bridge network, and how much each link matters."""

import padd

LINKS = ["sa", "sb", "ab", "at", "bt"]  # Between the source s, the relays a and b, and the target t.

m = padd.Manager()
m.declare(*LINKS)
chances = {link: m.probability(f"p_{link}") for link in LINKS}
connected = padd.condition(m, "sa & at | sb & bt | sa & ab & bt | sb & ab & at")

# Averaging over a link turns its variable into its probability.
partly = padd.expectation(connected, {link: chances[link] for link in LINKS[:2]})
padd.draw(partly, "reliability.dot")  # With Graphviz installed, ask for reliability.svg.
reliability = padd.expectation(connected, chances)
print("R =", reliability.value)
print("With one p for all links, R =", padd.tie(reliability))

point = {f"p_{link}": 0.9 for link in LINKS}
value, slopes = padd.gradient(reliability, point)
print(f"With every link at 0.9, R = {value:.5f}")
for name, slope in slopes.items():
    print(f"dR/d{name} = {slope:.4f}")

least, greatest = padd.bounds(reliability, dict.fromkeys(point, (0.85, 0.95)))
print(f"With links anywhere from 0.85 to 0.95, R is from {least:.5f} to {greatest:.5f}")
