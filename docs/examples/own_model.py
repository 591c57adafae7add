"""A network's MAP task inside a python-mip model of your own, with a column and rows of your own."""

import mip

import milp
import spn

DISHES = ["soup", "salad", "fish", "cake"]
PRICES = [4, 6, 15, 5]

# Two kinds of guest, and how often each orders each dish.
builder = spn.Builder([spn.Variable(dish) for dish in DISHES])
guests = [
    builder.product([builder.categorical(dish, [1 - p, p]) for dish, p in enumerate(chances)])
    for chances in ([0.9, 0.2, 0.9, 0.8], [0.3, 0.8, 0.4, 0.3])
]
builder.sum(guests, [0.7, 0.3])
program, decode = spn.to_milp(builder.build())

model = mip.Model(solver_name="CBC")
model.verbose = 0
columns = milp.add_to_model(program, model)

# The likeliest order within a budget of 18. A voucher takes off 3, but not for an order with cake.
voucher = model.add_var("voucher", var_type=mip.BINARY)
bill = mip.xsum(price * columns[f"{dish}_1"] for dish, price in zip(DISHES, PRICES, strict=True))
model += bill - 3 * voucher <= 18
model += voucher + columns["cake_1"] <= 1
model.optimize()

answer = decode(columns)
print(answer.assignment, f"with log-probability {answer.log_conditional:.3f}; voucher: {voucher.x:.0f}")
assert answer.assignment == {"soup": 1, "salad": 0, "fish": 1, "cake": 0}
