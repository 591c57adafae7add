"""`milp` without a network: choose the repairs that give a machine its best chance of lasting a week."""

import milp
import padd

DAYS = 7
WEAR = [0.1, 0.1, 0.3, 0.3, 0.2, 0.4, 0.1]  # The chance that a sound machine becomes worn on each day.

m = padd.Manager()
worn = m.variables(*(f"worn{day}" for day in range(DAYS + 1)))
factors, choices = [1 - worn[0]], []
for day, wear in enumerate(WEAR):
    run, repair = m.parameters(f"run{day}", f"repair{day}")
    choices.append([run, repair])
    # A worn machine that is run survives the day 6 times in 10. What is missing from 1 is a breakdown.
    from_sound = padd.ite(worn[day + 1], wear, 1 - wear)
    from_worn = padd.ite(worn[day + 1], 0.6 * run, 0.95 * repair)
    factors.append(padd.ite(worn[day], from_worn, from_sound))

path = milp.decompose(factors)
program = milp.eliminate(factors, path, choices)
program = program.with_row({f"repair{day}": 1 for day in range(DAYS)}, upper=2)
result = milp.solve(program)

days = [day for day in range(DAYS) if result.values[f"repair{day}"]]
print(f"Width {path.width}, {program.columns} columns: repair on days {days}, chance {result.objective:.4f}")
assert result.status == "optimal"
