import numpy as np
import pytest

import spn
from spn import semirings as sr
from spn.model.naming import Names


@pytest.mark.parametrize(
    ("names", "name", "position"),
    [
        (["age", "Net pay"], " NET_PAY ", 1),
        (["a", "A"], "A", 1),
        (["ab", "AB"], "Ab", None),
        (["a_b", "ab"], "A_B", 0),
        (["x0", "x1"], "V1", 1),
        (["v1", "x1"], "V1", 0),
        (["q11"], "q1_1", None),
        (["=sum", "sum"], "'=sum", 0),
        (["Café"], "cafe\u0301", 0),
    ],
)
def test_names(names, name, position):
    assert Names(names).find(name) == position


@pytest.mark.parametrize(
    ("states", "state", "position"),
    [
        (["red", "Sky Blue"], " SKY BLUE", 1),
        (["mW", "MW", "kW"], "MW", 1),
        (["mW", "MW", "kW"], "mw", None),
        (["mW", "kW"], "MW", None),
        (["MW", "kW"], "mW", None),
        (["iPhone", "Pixel"], "iphone", 0),
        ([0, 1], "TRUE", 1),
        ([1, "true"], "TRUE", 1),
        ([0.1, 2], "2.0", 1),
        (["007", "7"], "007", 0),
        (["12345678901234567", "x"], "12345678901234568", None),
        (["None", "Some"], None, None),
        (["=1+1", "b"], "'=1+1", 0),
        ([0, 1], [0], None),
    ],
)
def test_states(states, state, position):
    assert spn.Variable("v", states).find(state) == position


def test_states_may_be_counted_or_come_from_any_collection():
    assert spn.Variable("a", 3) == spn.Variable("a", np.arange(3)) == spn.Variable("a", {2, 1, 0})
    assert spn.Variable("a", "rgb").states == ("r", "g", "b")
    for name, states in ("a", 2.5), ("a", -1), ("a", None), ("a", 10**30), (3, 2):
        with pytest.raises(spn.InputError):
            spn.Variable(name, states)


def mixture():
    b = spn.Builder([spn.Variable("a", 3), spn.Variable("b", ("no", "yes"))])
    parts = [([0.1, 0.2, 0.7], [0.9, 0.1]), ([0.5, 0.3, 0.2], [0.2, 0.8])]
    b.sum([b.product([b.categorical(0, a), b.categorical(1, c)]) for a, c in parts], [0.5, 0.5])
    return b.build(), sum(0.5 * np.outer(a, c) for a, c in parts)


@pytest.mark.parametrize(
    ("evidence", "states"),
    [({"a": (0, 1)}, [0, 1]), ({"A": 0}, [0]), ({"a": np.array([2, 1])}, [1, 2]), ({"a": {"0"}, " A": [0]}, [0])],
)
def test_evidence_means_the_same_to_every_query(evidence, states):
    network, joint = mixture()
    joint = joint * np.isin(range(3), states)[:, np.newaxis]
    given = joint / joint.sum()
    assert np.exp(spn.maximize(network, evidence).log_value) == pytest.approx(joint.max())
    assert sr.total(network, sr.SUM_PRODUCT, evidence).value == pytest.approx(joint.sum())
    assert np.exp(spn.log_probability(network, evidence)) == pytest.approx([joint.sum()])
    assert spn.marginals(network, evidence)["a"][0] == pytest.approx(given.sum(axis=1))
    assert spn.conditional_means(network, evidence)[0, 0] == pytest.approx(given.sum(axis=1) @ range(3))
    drawn = spn.sample(network, 20_000, evidence, seed=0)
    shares = np.bincount(2 * drawn["a"] + (drawn["b"] == "yes"), minlength=6) / 20_000
    assert shares == pytest.approx(given.ravel(), abs=0.015)


@pytest.mark.parametrize(
    ("evidence", "message"),
    [({"a": []}, "no state is given"), ({"a": 0, "A": 1}, "twice"), ({"c": 0}, "unknown"), ({"a": 3}, "no state 3")],
)
def test_every_query_refuses_the_same_evidence(evidence, message):
    for query in spn.maximize, spn.marginals, spn.log_probability, lambda n, e: sr.total(n, sr.SUM_PRODUCT, e):
        with pytest.raises(spn.InputError, match=message):
            query(mixture()[0], evidence)


def test_a_clause_is_read_as_evidence_is():
    x, y = sr.booleans("x", "y")
    implication = ~x + x * y
    assert sr.entails(implication, {"Y": 1}, given={"X": 1})
    assert not sr.entails(implication, {"Y": 1}, given={"X": (0, 1)})
