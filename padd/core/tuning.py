"""The numbers that trade memory and latency for speed. Changing one changes no result.

Limits that users can meet stand beside the error that they raise.
"""

# Look-ups in flight. A processor core keeps about this many loads from memory open at once.
PREFETCH_DISTANCE = 24

# Ctrl-C arrives only between calls of a kernel. Each of these keeps a call to about a tenth of a second.
BATCHES_PER_SLICE = 1 << 16
ROWS_PER_SLICE = 1 << 21
VISITS_PER_SLICE = 1 << 25

# Tables of nodes and of tasks start this small, so that a new manager costs microseconds.
FIRST_CAPACITY = 1 << 12
# Up to this many nodes or tasks, which take about 100 MB, memory is spent freely for speed.
MODEST_CAPACITY = 1 << 21

# A table this small is never collected: a collection would cost more than the garbage does.
LEAST_COLLECTED = 100_000
# Collection visits each live `Diagram` in Python, which takes as long as copying this many nodes.
NODES_PER_HANDLE = 16

# Finished tasks are the cache. This many always stay, since they fit in the processor's own cache.
TASKS_ALWAYS_KEPT = 1 << 16
# This many never stay, since they would double the peak memory. In between, the cache outlasts its largest operation.
TASKS_NEVER_KEPT = 2 * MODEST_CAPACITY

# Requests for `&`, `|` and `^` wait in chunks of this many, a power of 2: long runs to read, and little waste a level.
CHUNK = 32
# The search for the next level with requests skips this many idle ones at a time, a power of 2.
LEVELS_PER_GROUP = 64
# They remember this many results, a power of 2. Every task looks here, so it must fit in the fastest caches.
CACHED_RESULTS = 1 << 12

# The search for cut sets remembers up to this many results, a power of 2, in 12 bytes each.
MOST_KNOWN_CUTS = 1 << 23

# A walk starts again if it runs out of room. NumPy keeps arrays of the first size at hand, and gives arrays beyond
# the second huge pages, which are slow to clear.
WALK_ROOMS = 256, 1 << 17
# A sweep over the whole table passes this many nodes in the time in which a walk visits one.
SKIPS_PER_VISIT = 64

# Fewer leaves than this convert sooner one by one than through NumPy.
FEW_LEAVES = 24
# Longer expressions are not cached, as they can take far more memory than their shared nodes.
MOST_CACHED_TERMS = 256

# A leaf with fewer nodes is evaluated sooner in Python than by setting up a kernel.
FEW_ROWS = 40
# `evaluate_many` copies about this many inputs at a time, which stay in the cache, but always this many points.
INPUTS_PER_BATCH, LEAST_POINTS = 1 << 17, 1 << 12

# It takes a polynomial of probabilities at this many points in one pass. They fill a line of the cache.
LANES = 8

# The extremes of all leaves are sought together while leaves times parameters is at most this many times their nodes.
INPUTS_PER_ROW = 64
# Up to this many nodes times corners, trying every corner of the box is quicker than setting that search up.
FEW_CORNER_VISITS = 1 << 14

# That search rewrites parameters as probabilities only within this many times the nodes, as a long sum would explode.
CONVERSION_GROWTH = 64

# Below this many terms, or parameters that move, the engine at its worst beats listing a sum's terms.
LONG_SUM = 512
# Listing terms cannot blow up while degrees, terms a node, and the nodes of each new value are at most this.
SPARSE_SUM = 4

# Turning a diagram of more levels upside down in one pass holds too many nodes, so it goes band by band.
DEEP_DIAGRAM = 1024
# Each row at which paths leave a band costs an operation, so bands pay only with this few.
MOST_BAND_EXITS = 32

# In sifting, a variable turns back once the size has grown by this factor. It is Rudell's, and CUDD's default.
SIFTING_GROWTH = 1.2
# A manager that reorders sifts first at this many live nodes, as CUDD does, and then whenever they have doubled.
FIRST_REORDERING, REORDERING_GROWTH = 4000, 2
# Sifting starts with room for this many times its nodes, as one swap can treble a level. It starts again if need be.
SIFTING_ROOM = 4
# Sifting repeats while a round saves this share of the nodes. Rounds after the first few save little.
SIFTING_ROUNDS, SIFTING_LEAST_GAIN = 8, 0.01
# A round swaps neighbours about this often, so that with thousands of variables each moves only nearby.
SWAPS_PER_ROUND = 4_000_000

# And at most this often for each node that an order could save, so that a thin diagram is soon left as it is.
SWAPS_PER_SPARE_NODE = 200
# A variable may always move this far past its best place, to cross a plateau.
LEAST_PATIENCE = 32
