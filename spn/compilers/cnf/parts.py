"""Splitting what a decision leaves of a formula into connected parts, which are then solved apart."""

from padd.plumbing.jit import inner
from padd.plumbing.records import Record, Records
from spn.compilers.cnf.state import SATISFIED, SOLVE, Assignment, DecisionPlan, Formula, Scan, Stacks


@inner
def _group_of(variables: Records, variable: int) -> int:
    while variables[variable].group != variable:
        variables[variable].group = variables[variables[variable].group].group
        variable = variables[variable].group
    return variable


@inner
def find_groups(formula: Formula, plan: DecisionPlan, now: Assignment, scan: Scan, height: Record) -> int:
    """Group the open variables by what connects them, outward from the decision. Return how many it met.

    In a narrow formula this stops once only one group still grows, so that a long chain takes linear time.
    """
    clause_start, literal = formula.clause_start, formula.literal
    use_start, use, weight = formula.use_start, formula.use, formula.weight
    true, left = now.true, now.left
    variables, clause_seen, queue = scan.variables, scan.clause_seen, scan.queue
    height.stamp += 1
    stamp, head, met, growing, steps = height.stamp, 0, 0, 0, 0
    for change in range(height.touched if height.depth else len(left)):
        clause = now.touched[change] if height.depth else change
        steps += clause_start[clause + 1] - clause_start[clause]
        for inside in range(clause_start[clause], clause_start[clause + 1]):
            variable = literal[inside] >> 1
            new = variables[variable]
            if new.seen != stamp and not true[2 * variable] | true[2 * variable + 1]:
                new.seen, new.group, new.open, new.part = stamp, variable, 1, -1
                queue[met] = variable
                met += 1
                growing += 1
    while growing > (plan.narrow and height.depth > 0):
        variable = queue[head]
        head += 1
        root = _group_of(variables, variable)
        key = formula.variable_key[variable]
        key0, key1, score, cost0, cost1 = key.key0, key.key1, 0.0, 0, 0
        steps += 10 + use_start[2 * variable + 2] - use_start[2 * variable]
        for place in range(use_start[2 * variable], use_start[2 * variable + 2]):
            clause = use[place]
            if left[clause] >= SATISFIED:
                continue
            score += now.activity[clause] * (2.0 if left[clause] == 2 else 1.0)
            if clause_seen[clause] == stamp:
                continue
            clause_seen[clause] = stamp
            key = formula.clause_key[clause]
            key0, key1 = key0 ^ key.key0, key1 ^ key.key1
            if left[clause] == 1:
                cost0 += weight[clause] * (place >= use_start[2 * variable + 1])
                cost1 += weight[clause] * (place < use_start[2 * variable + 1])
                continue
            steps += 2 * (clause_start[clause + 1] - clause_start[clause])
            for inside in range(clause_start[clause], clause_start[clause + 1]):
                other = literal[inside] >> 1
                new = variables[other]
                if true[literal[inside] ^ 1] or (new.seen == stamp and new.group == root):
                    continue
                if new.seen != stamp:
                    new.seen, new.group = stamp, root
                    queue[met] = other
                    met += 1
                    variables[root].open += 1
                    continue
                joined = _group_of(variables, other)
                if joined != root:
                    variables[joined].group = root
                    variables[root].open += variables[joined].open
                    growing -= 1
        done = variables[variable]
        done.key0, done.key1, done.score, done.floor = key0, key1, score, min(cost0, cost1)
        variables[root].open -= 1
        growing -= variables[root].open == 0
    height.steps += steps
    return met


@inner
def list_parts(
    formula: Formula, plan: DecisionPlan, now: Assignment, scan: Scan, stacks: Stacks, frame: Record, met: int
) -> None:
    """Push a part for each group, with its key and the variable to decide. A free variable needs none."""
    height, parts, variables = stacks.height, stacks.parts, scan.variables
    key0, key1, unfinished = frame.key0, frame.key1, False
    for place in range(met):
        variable = scan.queue[place]
        found, root = variables[variable], variables[_group_of(variables, variable)]
        if root.open:
            unfinished = True
            continue
        key0, key1 = key0 ^ found.key0, key1 ^ found.key1
        label = -1
        if found.score > 0 or formula.is_smooth[variable]:
            if root.part < 0:
                root.part = height.parts
                height.parts += 1
                part = parts[root.part]
                part.key0 = part.key1 = part.floor = 0
                part.variable, part.label = variable, root.part
            part = parts[root.part]
            part.key0 ^= found.key0
            part.key1 ^= found.key1
            part.floor += found.floor
            frame.spent += found.floor
            label, rival = part.label, part.variable
            found.score += plan.preference[variable]
            if plan.rank[variable] < plan.rank[rival] if plan.narrow else found.score > variables[rival].score:
                part.variable = variable
        if plan.narrow:
            now.owner[variable], now.moved[height.moved] = label, variable
            height.moved += 1
    if unfinished:  # It keeps the label, and what the other groups left of the key.
        whole, part = parts[frame.part], parts[height.parts]
        height.parts += 1
        place = plan.rank[whole.variable]
        variable = plan.order[place]
        while now.owner[variable] != whole.label or now.true[2 * variable] | now.true[2 * variable + 1]:
            place += 1
            variable = plan.order[place]
            height.steps += 1
        part.key0, part.key1, part.floor = key0, key1, 0
        part.variable, part.label = variable, whole.label
    frame.phase = SOLVE
