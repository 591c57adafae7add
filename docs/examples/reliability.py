"""The reliability polynomial of a bridge network, and how much each link matters."""

import padd

LINKS = ["sa", "sb", "ab", "at", "bt"]  # Between the source s, the relays a and b, and the target t.

m = padd.Manager(exact=True)
works = m.variables(*LINKS)
chances = m.parameters(*(f"p_{link}" for link in LINKS))
connected = padd.condition(m, "sa & at | sb & bt | sa & ab & bt | sb & ab & at")

# Averaging over a link turns its variable into its parameter.
reliability = connected
for link, x, p in zip(LINKS, works, chances, strict=True):
    reliability = padd.contract(reliability, padd.ite(x, p, 1 - p), [link])
    if link == "sb":
        padd.draw(reliability, "reliability.dot")  # Part of the way. With Graphviz, ask for reliability.svg.
print("R =", reliability.value)

point = dict.fromkeys(padd.parameters(reliability), 0.9)
print(f"With every link at 0.9, R = {float(padd.evaluate(reliability, point)):.5f}")
for name in sorted(point):
    print(f"dR/d{name} = {float(padd.evaluate(padd.derivative(reliability, name), point)):.4f}")

least, greatest = padd.bounds(reliability, dict.fromkeys(point, (0.85, 0.95)))
print(f"With links anywhere from 0.85 to 0.95, R is from {float(least):.5f} to {float(greatest):.5f}")
