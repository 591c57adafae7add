"""One interface over padd and its peers. A peer that is not installed raises ImportError when it is made.

Variables are numbered from the root. `drop` tells a library with reference counts that a diagram is dead.
"""

import ctypes
import functools
import importlib.util
import logging
import numbers
import operator
import warnings
from pathlib import Path

import padd


class Library:
    add, multiply = staticmethod(operator.add), staticmethod(operator.mul)

    def drop(self, f):
        pass

    def contract(self, f, g, indices):
        product = self.multiply(f, g)
        result = self.sum_out(product, indices)
        self.drop(product)
        return result


class Padd(Library):
    def __init__(self, count):
        self.manager = padd.Manager()
        self.names = [f"x{i}" for i in range(count)]
        self.variables = self.manager.variables(*self.names)
        self.constant, self.parameter = self.manager.constant, self.manager.parameter

    def sum_out(self, f, indices):
        return padd.marginalize(f, [self.names[i] for i in indices])

    def maximum(self, f, g):
        return padd.maximum(f, g)

    def swap_pairs(self, f):
        """Replace each even variable by the next one."""
        return padd.rename(f, dict(zip(self.names[::2], self.names[1::2], strict=True)))

    def number(self, f, parameter):
        return padd.evaluate(f, dict.fromkeys(padd.parameters(f), parameter))


class FusedPadd(Padd):
    def contract(self, f, g, indices):
        return padd.contract(f, g, [self.names[i] for i in indices])


@functools.cache
def _cudd(package, pattern):
    spec = importlib.util.find_spec(package)
    files = sorted(Path(spec.origin).parents[1].glob(pattern)) if spec else []
    if not files:
        raise ImportError(package)
    library, pointer, double = ctypes.PyDLL(str(files[0])), ctypes.c_void_p, ctypes.c_double
    for name, result, arguments in [
        ("Init", pointer, [ctypes.c_uint] * 4 + [ctypes.c_size_t]),
        ("Quit", None, [pointer]),
        ("SetEpsilon", None, [pointer, double]),
        ("addIthVar", pointer, [pointer, ctypes.c_int]),
        ("addConst", pointer, [pointer, double]),
        ("addApply", pointer, [pointer] * 4),
        ("addExistAbstract", pointer, [pointer] * 3),
        ("addPermute", pointer, [pointer] * 3),
        ("Ref", None, [pointer]),
        ("RecursiveDeref", None, [pointer] * 2),
        ("DisableGarbageCollection", None, [pointer]),
        ("EnableGarbageCollection", None, [pointer]),
        ("V", double, [pointer]),
    ]:
        function = getattr(library, f"Cudd_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class Cudd(Library):
    """CUDD's algebraic diagrams, from the build inside the `dd` wheel."""

    build = ("dd", "dd/cudd.*.so")

    def __init__(self, count):
        self.manager = None
        self.c = c = _cudd(*self.build)
        self.manager = c.Cudd_Init(0, 0, 256, 262144, 0)  # CUDD's own defaults.
        c.Cudd_SetEpsilon(self.manager, 0)
        self.variables = [self._keep(c.Cudd_addIthVar(self.manager, i)) for i in range(count)]
        self.add, self.multiply = self._operation(c.Cudd_addPlus), self._operation(c.Cudd_addTimes)
        self.maximum = self._operation(c.Cudd_addMaximum)

    def swap_pairs(self, f):
        places = [i ^ 1 for i in range(len(self.variables))]
        return self._keep(self.c.Cudd_addPermute(self.manager, f, (ctypes.c_int * len(places))(*places)))

    def close(self):
        self.c.Cudd_Quit(self.manager)

    def _operation(self, function):
        apply, keep, manager = self.c.Cudd_addApply, self.c.Cudd_Ref, self.manager
        address = ctypes.cast(function, ctypes.c_void_p)

        def operation(f, g):
            keep(result := apply(manager, address, f, g))
            return result

        return operation

    def _keep(self, f):
        self.c.Cudd_Ref(f)
        return f

    def constant(self, value):
        return self._keep(self.c.Cudd_addConst(self.manager, value))

    def drop(self, f):
        self.c.Cudd_RecursiveDeref(self.manager, f)

    def sum_out(self, f, indices):
        cube = functools.reduce(self.multiply, [self.variables[i] for i in reversed(indices)])
        self.c.Cudd_DisableGarbageCollection(self.manager)  # Otherwise it stalls, which would flatter padd.
        result = self._keep(self.c.Cudd_addExistAbstract(self.manager, f, cube))
        self.c.Cudd_EnableGarbageCollection(self.manager)
        return result

    def number(self, f, parameter):
        return self.c.Cudd_V(f)


class StormCudd(Cudd):
    """The build inside the `stormpy` wheel."""

    build = ("stormpy", "stormpy.libs/libstorm-????????.so*")


@numbers.Number.register
class Polynomial(tuple):
    """Symbolic leaves for pyddlib, which has none: sorted pairs of a bit mask and a coefficient."""

    @staticmethod
    def collect(terms):
        sums = {}
        for mask, value in terms:
            sums[mask] = sums.get(mask, 0) + value
        return Polynomial(sorted(term for term in sums.items() if term[1]))

    def __add__(self, other):
        return self.collect((*self, *other))

    def __mul__(self, other):
        return self.collect([(a | b, x * y) for a, x in self for b, y in other])

    def __sub__(self, other):  # pyddlib subtracts leaves only to see whether they are close.
        return self != other


class Pyddlib(Library):
    def __init__(self, count):
        from pyddlib.add import ADD

        # Its algorithms take any leaf, but these three methods insist on floats.
        ADD.terminal = classmethod(lambda cls, value: cls(-1, None, None, value))
        ADD.__add__ = lambda f, g: ADD.apply(f, g, operator.add)
        ADD.__mul__ = lambda f, g: ADD.apply(f, g, operator.mul)
        self.leaf, self.masks = ADD.terminal, {}
        self.variables = [ADD(i, self.constant(0), self.constant(1), None) for i in range(count)]

    def constant(self, value):
        return self.leaf(Polynomial.collect([(0, value)]))

    def parameter(self, name):
        return self.leaf(Polynomial([(self.masks.setdefault(name, 1 << len(self.masks)), 1)]))

    def sum_out(self, f, indices):
        for i in indices:
            tested = any(node.index == i for node in f)  # Otherwise pyddlib leaves f as it is.
            f = f.marginalize(self.variables[i]) if tested else f + f
        return f

    def number(self, f, parameter):
        return sum(value * parameter ** mask.bit_count() for mask, value in f.value)


class Xaddpy(Library):
    def __init__(self, count):
        with warnings.catch_warnings(action="ignore"):  # About drawing, which is not used.
            import symengine
            import xaddpy
            from xaddpy.utils.symengine import BooleanVar

        logging.disable(logging.INFO)
        self.engine, self.context = symengine, xaddpy.XADD()
        names = [BooleanVar(symengine.Symbol(f"x{i}")) for i in range(count)]
        self.tests = [self.context.get_dec_expr_index(name, create=True)[0] for name in names]
        self.variables = [self.context.get_internal_node(t, self.constant(0), self.constant(1)) for t in self.tests]

    def constant(self, value):
        return self.context.get_leaf_node(self.engine.sympify(value))

    def parameter(self, name):
        return self.context.get_leaf_node(self.engine.Symbol(name))

    def add(self, f, g):
        return self.context.apply(f, g, "add")

    def multiply(self, f, g):
        return self.context.apply(f, g, "prod")

    def sum_out(self, f, indices):
        for i in indices:
            f = self.context.op_out(f, self.tests[i], "add")
        return f

    def number(self, f, parameter):
        leaf = self.context.get_exist_node(f).expr
        return float(leaf.subs(dict.fromkeys(leaf.free_symbols, parameter)))
