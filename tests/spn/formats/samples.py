"""One small model in every format: .4 B(x0, .2) B(x1, .7) + .6 B(x0, 1) B(x1, .5). And helpers to load it."""

import itertools
import json
from math import log
from pathlib import Path

import numpy as np

import spn

VALUES = [0.096, 0.224, 0.324, 0.356]  # At 00, 01, 10 and 11.
FIXTURE = Path(__file__).parents[2] / "fixtures" / "network-v1.json"


def values(network):
    """The network's value at every assignment, in counting order."""
    worlds = np.array(list(itertools.product(*(variable.states for variable in network.variables))), dtype=float)
    return np.exp(spn.log_probability(network, worlds, raw=True)).tolist()


def saved(folder, text, name="tasks"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def load(folder, text, **options):
    return spn.load(saved(folder, text, "model"), **options)


def product_of(*variables):
    builder = spn.Builder(variables)
    builder.product(
        [
            builder.categorical(i, [1] * len(v.states)) if v.states else builder.gaussian(i, 0, 1)
            for i, v in enumerate(variables)
        ]
    )
    return builder.build()


def write_directory(folder, second_scope="1"):
    folder.joinpath("spac.m").write_text(
        f"spac\n4\nn 0 * -1\n0.001\n1 2\n0 1 2\nn 1 ac 0\n2 0\nn 2 ac 0\n{second_scope}\nn 3 null 1\n"
    )
    folder.joinpath("spac-1.ac").write_text(SAMPLES["libra"])
    folder.joinpath("spac-2.ac").write_text("(2)\nv 0 0\nv 0 1\nn 3\n* 2 1\n+ 0 3\nEOF\n")


def _deeprob(edges):
    leaves = [(3, 0, 0.2), (4, 1, 0.7), (5, 0, 1), (6, 1, 0.5)]
    nodes = [
        {"id": 0, "class": "Sum", "scope": [0, 1], "weights": [0.4, 0.6]},
        *({"id": node, "class": "Product", "scope": [0, 1]} for node in (1, 2)),
        *({"id": node, "class": "Bernoulli", "scope": [v], "params": {"p": p}} for node, v, p in leaves),
    ]
    links = [(2, 0, 1), (3, 1, 0), (5, 2, 0), (1, 0, 0), (4, 1, 1), (6, 2, 1)]
    return {"nodes": nodes, edges: [{"source": a, "target": b, "idx": i} for a, b, i in links]}


def _spflow_product(first, second):
    leaves = [{"Bernoulli": {"scope": [0], "p": first}}, {"Categorical": {"scope": ["1"], "p": second}}]
    return {"Product": {"children": leaves}}


_PRIOR = [[log(0.32), log(0.68)]] * 2
_GIVEN = [[log(0.3), log(0.7)], [log(0.324 / 0.68), log(0.356 / 0.68)]]

_DOCUMENTS = {
    "deeprob": _deeprob("links"),
    "deeprob with edges": _deeprob("edges"),
    "deeprob with a tree": {
        "nodes": [
            {"id": 0, "class": "BinaryCLT", "scope": [1, 0], "params": {"tree": [1, -1], "params": [_GIVEN, _PRIOR]}}
        ],
        "links": [],
    },
    "deeprob lone tree": {
        "nodes": [{"id": 0, "scope": 1, "weight": _GIVEN}, {"id": 1, "scope": 0, "weight": _PRIOR}],
        "links": [{"source": 1, "target": 0}],
    },
    "spflow json": {
        "Sum": {
            "id": 0,
            "weights": "[0.4 0.6]",
            "children": [_spflow_product(0.2, [0.3, 0.7]), _spflow_product(1, [0.5, 0.5])],
        }
    },
    "spflow json with a tree": {
        "CLTree": {"scope": [0, 1], "tree": [-1, 0], "log_factors": np.transpose([_PRIOR, _GIVEN], (0, 2, 1)).tolist()}
    },
    "native": {
        "format": "padd-spn",
        "version": 1,
        "variables": [{"name": "x0", "states": 2}, {"name": "x1", "states": [0, 1]}],
        "kinds": "cc*cc*+",
        "counts": [2] * 7,
        "children": [0, 1, 3, 4, 2, 5],
        "weights": [0.4, 0.6],
        "leaf_variables": [0, 1, 0, 1],
        "leaf_values": [0.8, 0.2, 0.3, 0.7, 0, 1, 0.5, 0.5],
    },
}

SAMPLES = {name: json.dumps(document, indent=1) for name, document in _DOCUMENTS.items()} | {
    "usp python": """l 7 0 0
l 8 0 1.0
l 8 0 1
+ 3 7 0.8 8 0.2  # A remark.
categorical 4 1 0.3 0.7
categorical 6 1 0.5 0.5
* 1 3 4
* 2 8 6
+ 0 1 0.4 2 0.6
""",
    "usp older julia": """# From 1, with the root first.
+ 1 2 0.4 3 0.6
* 2 4 5
* 3 6 7
categorical 4 1 0.8 0.2
categorical 5 2 0.3 0.7
indicator 6 1 2
categorical 7 2 0.5 0.5
""",
    "usp newer julia": """9000000000 + 2 0.4 3 0.6
2 * 4 5
3 * 6 7
4 categorical 1 0.8 0.2
5 categorical 2 0.3 0.7
6 i 1 2
7 categorical 2 0.5 0.5
""",
    "nodes and edges": """##NODES##
9,SUM
1,PRD
2,PRD
3,LEAVE,0,0.8,0.2
4,BINNODE,1,0.3,0.7
5,LEAVE,0,0,1
6,LEAVE,1,0.5,0.5
##EDGES##
9,1,0.4
1,3
2,5
9,2,0.6
1,4
2,6
""",
    "maxspn": f"""(2 2)
v 0 0
v 0 1
v 1 0
v 1 1
+ 0 {log(0.8)} 1 {log(0.2)}
+ 2 {log(0.3)} 3 {log(0.7)}
+ 2 {log(0.5)} 3 {log(0.5)}
* 4 5
* 1 6
+ 7 {log(0.4)} 8 {log(0.6)} 8 -inf
EOF
""",
    "libra": """(2 2)
v 0 0
v 0 1
v 1 0
v 1 1
n 0.8
n 0.2
n 0.3
n 0.7
* 4 0
* 5 1
+ 8 9
* 6 2
* 3 7
+ 11 12
+ 2 3
* 4 10 13
+ 6 6
* 16 1 14
+ 15 17
n 0.5
* 18 19
EOF
3 0.85 +v0_0
EOF
""",
    "psdd": f"""c A remark.
psdd 99
L 9 0 -1
T 0 0 1 {log(0.2)}
T 1 2 2 {log(0.3)} {log(0.7)}
L 2 0 1
T 3 2 2 {log(0.5)}
D 4 1 2 0 1 {log(0.4)} 2 3 {log(0.6)}
""",
    "jpc": f"""jpc 9
L 0 0 -1
L 1 0 1
L 2 0 -2
L 3 0 2
S 4 0 2 0 {log(0.8)} 1 {log(0.2)}
S 5 0 2 2 {log(0.3)} 3 {log(0.7)}
S 6 0 2 2 {log(0.5)} 3 {log(0.5)}
P 7 0 2 4 5
P 8 0 2 1 6
S 9 0 2 7 {log(0.4)} 8 {log(0.6)}
""",
    "spflow named": """s SumNode(0.4*a, 0.6*b){
  a ProductNode(c, d){
    c Histogram(V0|[ 0., 1., 2.];[0.8 ,
      0.2])
    d Histogram(V1|[0.,1.,2.];[0.3,0.7])
  }
  b ProductNode(e, f){
    e Histogram(V0|[1.,2.];[1.])
    f Histogram(V1|[0.,2.];[0.5])
  }
}
# V0;V1
""",
    "spflow equation": """(0.4*((Categorical(V1|p=[np.float64(0.3), np.float64(0.7)])
* Bernoulli(V0|p=2e-01))) +
0.6*((Bernoulli(V0|p=1.) * Histogram(V1|[0.,1.,2.];[0.5 0.5];[0.,1.]))))
""",
}
