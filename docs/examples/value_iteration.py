"""Value iteration on a factored MDP: keeping a line of machines running.

Each machine feeds the next. A running machine is likelier to fail when the one before it is down, and one
machine can be restarted each day. Diagrams hold every function, so no state is ever listed.
"""

import padd

MACHINES, DISCOUNT = 3, 0.9

m = padd.Manager()
today = [f"up{i}" for i in range(MACHINES)]
tomorrow = [name + "'" for name in today]
m.declare(*(name for pair in zip(today, tomorrow, strict=True) for name in pair))  # Twins side by side.
up = m.variables(*today)
reward = padd.sum(up)


def transition(i, restarted):
    """The probability of machine i's state tomorrow."""
    fed = up[i - 1] if i else m.constant(1)
    runs = 0.99 if i == restarted else up[i] * padd.ite(fed, 0.95, 0.6)
    return padd.ite(m[tomorrow[i]], runs, 1 - runs)


def worth(value, restarted):
    """The value of restarting one machine today, and having `value` from tomorrow."""
    expected = padd.rename(value, dict(zip(today, tomorrow, strict=True)))
    for i, name in enumerate(tomorrow):
        expected = padd.contract(expected, transition(i, restarted), [name])
    return reward + DISCOUNT * expected


value, change = reward, 1.0
while change > 1e-6:
    best, policy = worth(value, 0), m.constant(0)
    for action in range(1, MACHINES):
        rival = worth(value, action)
        best, policy = padd.maximum(best, rival), padd.ite(rival > best, action, policy)
    value, change = best, padd.bounds(abs(best - value))[1]

print(f"With every machine running, the line is worth {padd.evaluate(value, dict.fromkeys(today, 1)):.3f}.")
for state, machine in padd.paths(policy):
    print(f"At {state}, restart machine {machine:.0f}.")
padd.draw(policy, "policy.dot")  # With Graphviz installed, ask for policy.svg.
