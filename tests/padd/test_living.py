"""Garbage, the cache, limits, interrupts, threads and processes."""

import copy
import itertools
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import padd
from padd.core import phases
from tests.padd import dense


def counter(m, bits):
    """A diagram with a leaf for each assignment."""
    return sum(m.variable(f"x{i}") * 2**i for i in range(bits))


def python(code, **variables):
    command, environment = [sys.executable, "-c", code], os.environ | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)


@pytest.mark.parametrize("exact", [False, True])
def test_dropped_results_are_collected(exact):
    m = padd.Manager(exact=exact, node_limit=5000)
    f, lookup = counter(m, 6), {}
    lookup[f] = "kept"
    for step in range(300):
        assert padd.evaluate(f + step / 512, dict.fromkeys(m.order, 1)) == 63 + step / 512
    assert len(m._store.codec.fractions) <= len(m) <= 5000
    assert lookup[counter(m, 6)] == "kept"


def test_memory_is_flat_without_a_limit():
    m = padd.Manager()
    f = counter(m, 10)
    assert max((f + step / 4096, len(m))[1] for step in range(1000)) < 150_000


def test_later_calls_reuse_earlier_work():
    m = padd.Manager()
    top, f = m.variable("top"), counter(m, 12)
    f + f
    operand = padd.ite(top, f, 1)
    before = m._store.engine.cache.state[phases.COUNT]
    assert (operand + operand).high == f + f
    assert 0 < m._store.engine.cache.state[phases.COUNT] - before < 10


def test_the_node_limit_raises_and_leaves_the_manager_usable():
    m = padd.Manager(node_limit=1000)
    f = counter(m, 6)
    with pytest.raises(padd.LimitError, match="1,000 nodes"):
        counter(m, 12)
    assert padd.marginalize(f, m.order[:6]) == 63 * 32
    m.node_limit = 100_000
    assert padd.size(counter(m, 12)) == 2**13 - 1


def test_an_interrupt_at_any_call_leaves_the_manager_usable(trials):
    for rng, m in itertools.islice(trials, 8):
        s, t = dense.random_table(rng, "abs", m.exact), dense.random_table(rng, "cs", m.exact)
        f, g = dense.diagram(m, s), dense.diagram(m, t)
        for _ in range(25):
            lines = iter(range(rng.randrange(400)))

            def trace(frame, event, _, lines=lines):
                # Python delivers a signal on entering a function, or on coming back from one.
                if event in ("call", "return") and next(lines, None) is None:
                    raise KeyboardInterrupt
                return trace

            m._store.collect_at, previous = 0, sys.gettrace()
            with pytest.raises(KeyboardInterrupt):
                sys.settrace(trace)
                while True:
                    padd.contract(f + rng.randrange(1000), g, ["x", "z"])
            sys.settrace(previous)
            assert dense.table_of(f * g) == list(map(dense.multiply, s, t))
        dense.check(f, s)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_a_signal_stops_one_long_operation():
    m = padd.Manager()
    f = counter(m, 13)
    g = padd.rename(f, {name: name + "'" for name in m.order}) * 2**13
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        f + g
    signal.signal(signal.SIGVTALRM, previous)
    assert len(m) < 10_000_000
    assert padd.argmax(f * 2)[1] == 2 * (2**13 - 1)


def test_threads_may_share_a_manager():
    m = padd.Manager()
    f = counter(m, 10)
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda k: padd.marginalize(f * k, m.order).value, range(400)))
    assert totals == [k * 1023 * 512 for k in range(400)]


def test_diagrams_pickled_together_share_a_manager(trials):
    for rng, m in trials:
        s, t = dense.random_table(rng, "abs", m.exact), dense.random_table(rng, "cs", m.exact)
        f, g = pickle.loads(pickle.dumps([dense.diagram(m, s), dense.diagram(m, t)]))
        assert (f.manager.exact, f.manager.order) == (m.exact, m.order)
        dense.check(f * g, list(map(dense.multiply, s, t)))
        assert copy.deepcopy([f])[0] == f


@pytest.mark.parametrize("setup", ["", "import sys; sys.modules['dd.cudd'] = None\n"], ids=["dd", "no cudd"])
def test_a_pickle_loads_in_another_process_that_exits_quietly(setup):
    m = padd.Manager()
    sent = pickle.dumps(counter(m, 3) * m.parameter("a"))
    done = python(
        f"{setup}import pickle, padd\nf = pickle.loads({sent!r})\n"
        "print(padd.marginalize(f, f.manager.order))\n"
        "cycle = [f, f.manager, padd.condition(f.manager, 'x0 & x1')]\ncycle.append(cycle)\n"
        "try:\n    padd.condition(f.manager, 'x0 & (x1 |')\n"
        "except ValueError as error:\n    cycle.append(error)"
    )
    assert (done.stdout, done.stderr) == ("<Diagram 28*a>\n", "")


UNCOMPILED = """
import padd
m = padd.Manager()
(x, y, z, w), (a, b) = m.variables(*"xzyw"), m.parameters("a", "b")
f = padd.ite(x & z | y & w, a * b, 0.1 - b)
event, (p, q) = x & z | y ^ w, m.probabilities("p", "q")
print(padd.gradient(event, dict.fromkeys(m.order, 0.1)), padd.gradient(f, dict.fromkeys([*m.order, "a", "b"], 0.1)))
print(padd.min_leaves(padd.expectation(event, {"y": p, "w": q}), {"p": (0.25, 0.75)}), padd.tie(event))
print(padd.contract(f, x - 2.5, m.order), padd.evaluate_many(f, dict(x=1, y=1, z=0, w=0, a=[2, 3], b=4)))
print(padd.bounds(f, {"a": (0, 2), "b": (1, 3)}), padd.size(padd.transfer(f, padd.find_order(f))))
print(padd.count(padd.sum(m.variable(f"v{i}") * 2**i for i in range(11)) > 47))
"""


def test_kernels_run_uncompiled_for_a_debugger():
    plain, compiled = python(UNCOMPILED, NUMBA_DISABLE_JIT="1"), python(UNCOMPILED)
    assert (plain.stdout, plain.stderr) == (compiled.stdout, "")
    assert plain.stdout.endswith("[ 8. 12.]\n(-2.9, 6.0) 6\n32000\n")


def test_importing_is_light():
    heavy = {"dd", "graphviz", "sympy", "mip", "sklearn", "pandas", "spn", "milp"}
    done = python(
        f"import sys, padd\nprint({heavy | {'numba', 'numpy'}} & set(sys.modules))\n"
        f"repr(padd.Manager().variable('x') + 1)\nprint({heavy} & set(sys.modules))"
    )
    assert done.stdout == "set()\nset()\n", done.stderr
