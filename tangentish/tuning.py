"""The thresholds, weights and block sizes that trade one cost against another. They affect only speed and rounding.

An *operation* is the unit of estimated work: about one scalar addition. All these values are part of the key of the
native backend's disk cache, because machine code depends on some of them.
"""

# Inlining and unrolling

LONG_PROGRAM = 3000  # IR operations, past which compiling takes seconds and large helpers are no longer inlined
LARGE_HELPER = 40  # IR operations; a smaller helper costs less inlined than its call and its pullback do
MAX_UNROLLED = 16  # items of a loop over a fixed sequence, so that each keeps its own type and the source stays short
MAX_UNROLLED_IN_RULES = 8  # iterations of a rule's loop over operands or axes

# Other passes

BATCH_BYTES = 2**26  # that one batch of a Jacobian's seeds may take. Each further batch repeats the function's own work
KEPT_SEEDS_BYTES = 2**24  # up to which a Jacobian keeps its seeds from one call to the next
FEW_SEEDS = 16  # that are batched without measuring their memory
BATCHING_GAIN = 8  # how many seeds of a batch are taken to cost as much as one on its own
SPARSITY_SPLIT = 8  # into how many parts each level of pattern detection cuts a block of inputs
RECOLOURINGS = 2  # further rounds of greedy colouring. Later ones rarely save a colour
DENSE_ROW = 32  # blocks that a row may touch before it is probed from the other side
PROGRESS_STEPS = 16  # in which a progress bar moves over a compiled loop. Each costs two calls of a kernel
MAX_UNROLLED_TESTS = 1000  # in the guard of one container, which take some milliseconds to compile
MAX_LOOKAHEAD = 64  # statements in which a pass looks for a value's next use, so that it takes linear time
MAX_FUSED_OPERATIONS = 200  # in one GPU kernel, which keeps its parameters within CUDA's limit

# The taped form

GUARDS_OF_TAPED = 32  # checks for a change that may allow the static form. The tape is right without any
HOT_LOOP = 200  # operations that a loop would record, from which a call of its static form is several times cheaper
MIN_SHARED_SNAPSHOT = 1024  # entries, from which comparing a constant with its last copy beats copying it again

# Native backend: what is compiled

MIN_NESTS = 3  # loop nests that code without a loop must have, to repay the call of a kernel
MIN_NESTS_IN_LOOP = 12  # the same for a kernel that a Python loop calls on each iteration
MAX_KERNEL_OPERATIONS = 1000  # LLVM takes up to half a second for each hundred
INLINING_THRESHOLD = 250  # LLVM's, for the runtime's subroutines

# Native backend: the cost of an opcode, in operations. Any other costs 1.

COST_OF_ELEMENTARY = 8  # a division, a square root or one of the runtime's vectorised functions
COST_OF_LIBM = 40  # a call of the C library, which handles one number at a time
COST_OF_FACTORISATION = 1000  # of a small matrix, or a solve with its factors

# Native backend: powers with a constant exponent. Each multiplication adds rounding error, so larger ones call `pow`.

MAX_WHOLE_EXPONENT = 16
MAX_HALF_EXPONENT = 8  # these are powers of a square root, and so need twice the multiplications
MAX_INTEGER_EXPONENT = 7  # of an integer base, where each multiplication has an overflow guard

# Native backend: linear algebra

MAX_UNROLLED_LENGTH = 4  # a product with constant lengths up to this is a loop nest, which can fuse and unroll
MAX_FACTORISED_ROWS = 24  # from here on LAPACK repays the call through Python
MAX_PRODUCT_IN_LOOPS = 100  # multiplications; from here on BLAS repays a direct call
MAX_PRODUCT_IN_ONE_THREAD = 1 << 18  # OpenBLAS shares a larger one among its threads
MAX_PRODUCT_IN_BLAS = 1 << 22  # from here on the call through NumPy costs nothing in comparison
MAX_PRODUCT_WITHOUT_BLAS = 2500  # where BLAS cannot be called directly, from here on NumPy beats the loops

# Native backend: fusion and temporaries

MAX_SINK_DISTANCE = 200  # statements that a loop nest may move past, so that fusion takes linear time
MAX_SHORT_LOOP = 8  # iterations of a loop of constant length that is unrolled, not vectorised
MAX_OPCODES_IN_LINE = 12  # single-use scalars are inlined up to this, so that the source stays readable
MAX_ENTRIES_ON_STACK = 64  # of an array of constant size, which LLVM may then keep in registers

# Native backend: threads

MIN_PARALLEL_COST = 4  # operations and array accesses in an iteration. A fill or a copy is not worth outlining
MIN_PARALLEL_COST_IF_SHORT = 24  # the same for a vector in a loop, or as long as some matrix is wide
GUESSED_LENGTH = 16  # of an inner loop whose length is not known before the loop around it starts
MIN_PARALLEL_LENGTH = 8  # of an outer loop of constant length, so that its shares come out even
NANOSECONDS_AWAKE = 200_000  # that a worker spins after its last share, since waking it takes tens of microseconds
NANOSECONDS_BLAS_AWAKE = 20_000_000  # that OpenBLAS's threads spin after their last work, without yielding their cores
BACK_OFF = 10  # when workers have made nests slower, they are left out for this many times the loss
WEIGHT_OF_WORK_IN_LOOP = 0.25  # there the nests beside it may use the same arrays on one core
COST_OF_PRIVATE_ENTRY = 16.0  # of an array that each share adds to a copy of, which has to be cleared and added up
TOLERATED_NANOSECONDS = 300_000  # of such a loss, which covers waking them
MAX_SAVED_NANOSECONDS = 10_000_000  # of their gains that count against later losses, so that a hiccup is forgiven
WORK_PER_THREAD = 50_000  # operations. Less is done before its data has moved between the cores' caches

# Native backend: polling for signals

LIGHT_NEST = 256  # operations in an iteration, below which a nest over one array needs no poll inside
LIGHT_LOOP = 32  # the same for a loop of the user's, which may not be vectorised
BRIEF_LOOP = 1 << 16  # operations in all, below which a loop of constant length needs no poll inside
MAX_COST_BETWEEN_POLLS = 64  # operations for each entry in a row of nests, after which a poll goes between two
POLL_BLOCK = 4096  # iterations between two polls of a strip-mined loop, enough for vectorising to pay
OPERATIONS_PER_CLOCK_READ = 1 << 20  # from a twentieth of a millisecond to a few dozen
NANOSECONDS_PER_SIGNAL_CHECK = 100_000_000  # a check waits for the GIL, which a busy thread keeps for 5 ms

# Native backend: memory and disk

FIRST_CHUNK_BYTES = 1 << 12  # of a workspace, so that a small kernel allocates little
MAX_CHUNK_BYTES = 1 << 23  # a workspace doubles until its steps are this large, which bounds the unused part
MAX_IDLE_WORKSPACE_BYTES = 64 << 20  # it is kept between calls, as fresh pages cost more than the arithmetic in them
LARGE_ARGUMENT = 1 << 14  # entries, from which copying an argument costs enough to be avoided
MAX_CACHE_FILES = 2000  # bounds the disk cache; past it the oldest quarter is removed
