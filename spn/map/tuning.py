"""Every number that tunes the search, with its reason. None of them can change which value is proven best.

Work is counted in edges and cells visited, each about a nanosecond's worth. It is never timed, so that a
task takes the same path on every machine.
"""

# When each method gets its turn (search/schedule.py).
FIRST_ROUND_WORK = 150.0  # For each edge. Most tasks close within these few passes, and never leave the batch kernel.
TURN_OVERHEAD_EDGES = 1000  # Added to a graph's edges, for the fixed cost of a turn.
FIRST_FRONTIER_ROUNDS = 2  # Where frontiers work at all they work at once, so they get an early turn of this length.
CAPPED_SEARCH_ROUNDS = 6  # On a dense graph, the caps that they leave often let the search finish within this.
SECOND_ROUND_GROWTH = 30  # A task that frontiers did not close is usually a branching one, so the search goes on.
ROUND_GROWTH = 6  # Frontiers and caps start again in each round. At this growth, the earlier ones add only a fifth.
TRAILING_BEAM_TURNS = 1 / 2  # Of an allowance, for beams that did not lower the bound. Else they match the search.
WORK_BETWEEN_RELAXING = 3e8  # The search closes most constrained tasks sooner, and relaxing would only delay those.
LEAD_NATS = 2.0  # A relaxation whose bound is this far below the search's will most likely finish first.
LEADING_SHARE, TRAILING_SHARE = 2.0, 1 / 3  # Its work over the others', then and otherwise.
RUNNERS_UP_TURNS = 8  # Frontiers that found the optimum are likely to find the runners-up too, though at more cost.
WIDEST_MARGIN = 2.0  # Under constraints, frontiers keep all within this factor of the optimum. More would be too many.
DENSE_EDGES_PER_NODE = 2  # With more under its sums, a graph has layers, on which beams beat branching.

# The rest of a long search (search/subproblems.py).
SLICE_WORK = 20_000  # For each edge. Each branch that a slice leaves open costs about 30, to condition it again.
LEAST_SLICE_WORK = 1e8  # Long beside the Python between slices, and short beside a search that needs them.
IDLE_SECONDS = 0.005  # A thread that finds no subproblem waits this long before it looks whether it should stop.

# One step of the search (search/depth_first.py).
LINEAR_WHILE_SETTLED = 1 / 4  # The linear bound is kept while it rules out this many states for each variable.
BRANCH_BELOW_SETTLED = 1 / 8  # When the block bound rules out fewer, bounding again gains less than branching.
ROOT_MULTIPLIER_STEPS = 8  # Good Lagrange multipliers at the root serve the whole tree; below it, one step does.
FEW_FLIPS = 8  # Each flip of a local search costs a pass, which within the search is soon better spent.
MAX_HELD_EDGES = 1 << 22  # In the graphs kept for backtracking, about 200 MB. Past it, a branch reuses an ancestor's.
NO_LOSS = 1.001  # A branching score multiplies two losses. Just above 1, so that a zero hides nothing.
CONSTRAINT_PRIORITY = 1000  # Far above any loss: settling a broken constraint comes before tightening the bound.

# The bound (search/bounds.py).
MAX_BLOCK_CELLS = 1 << 24  # 200 MB. Past it, the widest nodes do without; a long chain would need its length squared.
MAX_WORK_PER_CELL = 8  # Likewise for time, which wide sums make larger than the memory.
NEGLIGIBLE_PART = 1e-8  # Losses in a part this small are left out of the downward pass, which only loosens the bound.

# Exclusive sums (graph/exclusive.py). Past these, some exclusions go unseen, which only loosens the bound.
MAX_SUPPORT_WORDS = 1 << 24  # 130 MB of bit sets in all.
MAX_WORDS_PER_NODE = 64  # 4,096 states. Every edge costs this many operations at each step.
MAX_COMPARED_WORDS = 1 << 24  # In comparing the pairs of each sum's children, a few hundredths of a second.
MAX_COMPARED_CHILDREN = 4096  # One sum this wide takes all of that.

# Frontiers (search/frontiers.py).
MAX_FRONTIER_CELLS = 1 << 22  # In one cluster's columns, 70 MB. Frontiers that reach this keep growing.
CACHED_FRONTIER_CELLS = 1 << 15  # More take fresh pages, and so do all the columns made from them.

# Beams (search/vtrees.py, covers.py, beams.py).
MAX_VTREE_CELLS = 1 << 25  # In the matrices, 270 MB. Only a tree needs far more of them than it has edges.
MAX_VTREE_PARTS = 64  # With more, each part would have to be listed too far below its optimum.
COVER_GROWTH = 4  # A round's work goes with the square or the cube of its width.
MAX_COVER_WIDTH = 1024  # The pairs of two such covers take 8 MB for each entry of a vector.
SLIGHT_RISE = 0.3  # Over the width: vectors that differ by less, relatively, share a place in a cover.
BEAM_PER_COVER = 4  # Keeping a vector in the beam costs less than keeping it in a cover.
COVER_STEP_CELLS = 1 << 17  # The scores of one step, which then stay in the processor's cache.
PRODUCTS_PER_WORK = 8  # Vector instructions do about this many in the time of one edge.
NUMPY_STEP_WORK = 30_000  # What a step costs in calls, however small its arrays.

# Linear constraints (search/totals.py, multipliers.py, mending.py, propagation.py).
COARSE_TOTALS = 32  # Large coefficients are rounded to give about this many totals. Time goes with its square.
MAX_TOTAL_CELLS = 1 << 24  # 270 MB. Past it, totals are told apart more coarsely.
LONG_ROW = 500  # With more terms, and more work for each edge, totals cost more than bisecting on a multiplier.
BISECTIONS = 24  # These tell a million variables apart.
LEAST_REACH = 2.0  # The best answer so far may be poor, so a subgradient step aims only this many nats down at first.
MAX_MENDING_CHANGES = 100  # A candidate that needs more is too far off to be good, and each change scans a row.
UNINTERRUPTED_SWEEPS = 8  # Propagation nearly always ends within these, so that even a time limit of 0 gets an answer.

# The relaxation of all rules at once (search/relaxation.py, terms.py, diving.py, relaxed_search.py).
TUNING_STEPS = 16  # At each sharpness. Multipliers are handed down, so a branch goes on where its parent stopped.
TUNING_STEP_WORK = 80_000  # What SciPy's L-BFGS costs for each, however small the graph.
FIRST_SHARPNESSES = 2.0, 16.0  # Far from the best multipliers, a softer maximum shows the way sooner.
LATER_SHARPNESSES = (16.0,)  # A tie then costs 0.04 nats. Sharper ones take more steps than they repay.
LEAST_SPLIT_GAIN = 0.1  # In nats, for a split that copies much of the graph.
FREE_SPLIT_GROWTH = 1.5  # One that copies less is made anyway, since the gain may lie a level further down.
NEGLIGIBLE_TERM = 0.01  # Terms with less of the bound are neither split nor relaxed again, until they have more.
DIVING_SHARE = 0.3  # Of the work on subproblems. Best-first search alone would find its first answer last.
FIXED_SHARE = 1 / 3  # Of the free variables, fixed at each step of a dive.
DIVE_LAST_VARIABLES = 12  # The depth-first search settles these in the time of one more step.
BRIEF_SEARCH = 0.5  # Of the work of relaxing a subproblem. Its steps are far cheaper, and finish the easy ones.

# Screening many rows at once (screen.py).
LEAST_SCREENED_ROWS = 32  # Below this, NumPy's overhead costs more than the search.
LEAST_SCREENED_EDGES = 16  # For each variable. With fewer, the search is faster than marginals for every state.
SMALL_BATCH_CELLS = 50_000  # A smaller job is screened anyway, which often spares it compiling the search.
FIRST_SCREENED_ROWS = 64  # A small trial shows whether the screen pays on this batch.
LEAST_SCREENED_SHARE = 0.25  # Once fewer of a block's rows are proven, the screen costs more than it saves.
SCREENED_CELLS = 1 << 19  # The marginals of one block, which then fit in the processor's cache.
MAX_SCREEN_BRANCHES = 64  # For a row. By then the search would have been as quick.
LEAST_COMPLETION_SHARE = 0.01  # A completion with less of its branch's probability rules out too little.

# Running (search/runner.py, programs/prepare.py).
QUICK_WORK = 3e7  # A job gets this much before it pays for a thread. Nobody misses Ctrl-C for so long.
MAX_KEPT_EDGES = 200_000  # A smaller network keeps its scratch memory, up to 30 MB, since allocating is slow beside it.
MAX_DENSITIES = 1 << 22  # Of continuous leaves, held at once for a slice of rows: 34 MB.
GUESS_WORK = 2e8  # For the local search that gives a MILP solver its start: little beside the solver's own time.
