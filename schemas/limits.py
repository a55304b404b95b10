"""Upper bounds on what a request may ask for, each set above real use."""

_MIB = 2**20

# Tables
MAX_UPLOAD_BYTES = 1024 * _MIB
MAX_DECOMPRESSED_BYTES = 2048 * _MIB
MAX_JSON_BYTES = 128 * _MIB
MAX_JSON_DEPTH = 32
MAX_JSON_VALUES = 20_000_000
MAX_REQUEST_VALUES = 100_000  # outside inline tables
MAX_WORKBOOK_BYTES = 512 * _MIB  # unpacked
MAX_WORKBOOK_SECONDS = 300
MAX_ROWS = 50_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 250_000_000
MAX_NAME_LENGTH = 256

# Growth curves
MAX_FORMULA_LENGTH = 10_000
MAX_FORMULA_DEPTH = 20
MAX_FORMULA_TERMS = 1_000
MAX_COMPARED_FORMULAS = 20
MAX_TIME_POINTS = 20_000
MAX_FIXED_COLUMNS = 3_000
MAX_RANDOM_COLUMNS = 48  # for one grouping factor
MAX_GROUPING_FACTORS = 12
MAX_COVARIANCE_PARAMETERS = 1_500
MAX_SCORES = 300  # curve parameters and effect sizes per participant
MAX_CROSSED_COLUMNS = 6_000  # random effects outside the largest nested family
MAX_DESIGN_CELLS = 100_000_000  # curves x columns
MAX_PERMUTATIONS = 100_000

# Keystroke mixtures
MAX_MIXTURE_INTERVALS = 5_000_000
MAX_MIXTURE_FACTORS = 8  # per parameter
MAX_MIXTURE_CELLS = 5_000  # combinations of all of a model's factors
MAX_MIXTURE_PARAMETERS = 20_000  # per model
MAX_MIXTURE_ALTERNATIVES = 10
MAX_MIXTURE_CONTRASTS = 5_000  # listed ones, and again generated ones
MAX_MIXTURE_CHAINS = 16
MAX_MIXTURE_DRAWS = 50_000  # per chain
MAX_MIXTURE_VALUES = 100_000_000  # parameters x chains x draws, over all of a job's models

# TRACE
MAX_TRACE_XML_BYTES = 32 * _MIB
MAX_TRACE_XML_ELEMENTS = 1_000_000
MAX_TRACE_WORDS = 200_000
MAX_TRACE_WORD_LENGTH = 64
MAX_TRACE_PHONEMES = 256
MAX_TRACE_INPUT_LENGTH = 1_000
MAX_TRACE_SEGMENTS = 1_000_000  # in all inputs, times the network sizes that a sweep tries
MAX_TRACE_DISPLAY = 200
MAX_TRACE_TRIALS = 20_000
MAX_TRACE_LABELS = 20
MAX_TRACE_CYCLES = 10_000
MAX_TRACE_SLICES = 10_000
MAX_TRACE_STEPS = 1_000  # per varied parameter
MAX_TRACE_VALUES = 20_000_000  # in any one array: a layer, a history or a table of curves
MAX_TRACE_REPORTED = 3_000_000  # series x cycles in a result
MAX_TRACE_UPDATES = 2 * 10**12  # units x cycles x trials x steps
MAX_TRACE_FIT_PARTICIPANTS = 5_000
MAX_TRACE_FIT_POINTS = 1_000_000  # participants x curves x times, after pooling
MAX_TRACE_FIT_TABLE = 250_000_000  # parameter values x curves x cycles

# Fixations and clusters
MAX_AREAS = 32
MAX_GAZE_TRIALS = 500_000
MAX_TRIAL_BINS = 20_000_000  # trials x bins
MAX_BINNED_ROWS = 20_000_000
MAX_CLUSTER_CELLS = 256  # combinations of the conditions
MAX_CLUSTER_VALUES = 20_000_000  # participants x cells x bins
MAX_CLUSTER_WORK = 2 * 10**12  # those values x permutations x effects
