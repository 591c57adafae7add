"""Splitting what a decision leaves of a formula into connected parts, which are then solved apart."""

from typing import Any

from padd.plumbing.jit import inner
from spn.compilers.cnf.state import SATISFIED, SOLVE, Assignment, Formula, Plan, Scan, Stacks


@inner
def _root(variables: Any, variable: int) -> int:
    while variables[variable]["group"] != variable:
        variables[variable]["group"] = variables[variables[variable]["group"]]["group"]
        variable = variables[variable]["group"]
    return variable


@inner
def find_groups(formula: Formula, plan: Plan, now: Assignment, scan: Scan, at: Any) -> int:
    """Group the open variables by what connects them, outward from the decision. Return how many it met.

    In a narrow formula this stops once only one group still grows, so that a long chain takes linear time.
    """
    clause_start, literal, use_start, use, weight, mark = formula
    true, left = now.true, now.left
    variables, clause_seen, queue = scan
    at["stamp"] += 1
    stamp, head, met, growing, steps = at["stamp"], 0, 0, 0, 0
    for change in range(at["touched"] if at["depth"] else len(left)):
        clause = now.touched[change] if at["depth"] else change
        steps += clause_start[clause + 1] - clause_start[clause]
        for inside in range(clause_start[clause], clause_start[clause + 1]):
            variable = literal[inside] >> 1
            new = variables[variable]
            if new["seen"] != stamp and not true[2 * variable] | true[2 * variable + 1]:
                new["seen"], new["group"], new["open"], new["part"] = stamp, variable, 1, -1
                queue[met] = variable
                met += 1
                growing += 1
    while growing > (plan.narrow and at["depth"] > 0):
        variable = queue[head]
        head += 1
        root = _root(variables, variable)
        key0, key1, score, cost0, cost1 = mark[variable, 0], mark[variable, 1], 0.0, 0, 0
        steps += 10 + use_start[2 * variable + 2] - use_start[2 * variable]
        for place in range(use_start[2 * variable], use_start[2 * variable + 2]):
            clause = use[place]
            if left[clause] >= SATISFIED:
                continue
            score += now.blame[clause] * (2.0 if left[clause] == 2 else 1.0)
            if clause_seen[clause] == stamp:
                continue
            clause_seen[clause] = stamp
            key0, key1 = key0 ^ mark[len(queue) + clause, 0], key1 ^ mark[len(queue) + clause, 1]
            if left[clause] == 1:
                cost0 += weight[clause] * (place >= use_start[2 * variable + 1])
                cost1 += weight[clause] * (place < use_start[2 * variable + 1])
                continue
            steps += 2 * (clause_start[clause + 1] - clause_start[clause])
            for inside in range(clause_start[clause], clause_start[clause + 1]):
                other = literal[inside] >> 1
                new = variables[other]
                if true[literal[inside] ^ 1] or (new["seen"] == stamp and new["group"] == root):
                    continue
                if new["seen"] != stamp:
                    new["seen"], new["group"] = stamp, root
                    queue[met] = other
                    met += 1
                    variables[root]["open"] += 1
                    continue
                joined = _root(variables, other)
                if joined != root:
                    variables[joined]["group"] = root
                    variables[root]["open"] += variables[joined]["open"]
                    growing -= 1
        done = variables[variable]
        done["key0"], done["key1"], done["score"], done["floor"] = key0, key1, score, min(cost0, cost1)
        variables[root]["open"] -= 1
        growing -= variables[root]["open"] == 0
    at["steps"] += steps
    return met


@inner
def list_parts(plan: Plan, now: Assignment, scan: Scan, stacks: Stacks, frame: Any, met: int) -> None:
    """Push a part for each group, with its key and the variable to decide. A free variable needs none."""
    at, parts, variables = stacks.at[0], stacks.parts, scan.variables
    key0, key1, unfinished = frame["key0"], frame["key1"], False
    for place in range(met):
        variable = scan.queue[place]
        found, root = variables[variable], variables[_root(variables, variable)]
        if root["open"]:
            unfinished = True
            continue
        key0, key1 = key0 ^ found["key0"], key1 ^ found["key1"]
        label = -1
        if found["score"] > 0:
            if root["part"] < 0:
                root["part"] = at["parts"]
                at["parts"] += 1
                part = parts[root["part"]]
                part["key0"] = part["key1"] = part["floor"] = 0
                part["variable"], part["label"] = variable, root["part"]
            part = parts[root["part"]]
            part["key0"] ^= found["key0"]
            part["key1"] ^= found["key1"]
            part["floor"] += found["floor"]
            frame["spent"] += found["floor"]
            label, rival = part["label"], part["variable"]
            found["score"] += plan.preference[variable]
            if plan.rank[variable] < plan.rank[rival] if plan.narrow else found["score"] > variables[rival]["score"]:
                part["variable"] = variable
        if plan.narrow:
            now.owner[variable], now.moved[at["moved"]] = label, variable
            at["moved"] += 1
    if unfinished:  # It keeps the label, and what the other groups left of the key.
        whole, part = parts[frame["part"]], parts[at["parts"]]
        at["parts"] += 1
        place = plan.rank[whole["variable"]]
        variable = plan.order[place]
        while now.owner[variable] != whole["label"] or now.true[2 * variable] | now.true[2 * variable + 1]:
            place += 1
            variable = plan.order[place]
            at["steps"] += 1
        part["key0"], part["key1"], part["floor"] = key0, key1, 0
        part["variable"], part["label"] = variable, whole["label"]
    frame["phase"] = SOLVE
