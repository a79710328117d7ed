"""What an event is, whatever its framework or device calls it. Dialects give the roles while parsing."""

from enum import Flag, auto


class Role(Flag):
    """An event may have several."""

    # Runtime calls. The waits and CODE_LOADING are also roles of marks.
    LAUNCH = auto()
    """It should start a kernel."""
    GRAPH_LAUNCH = auto()
    BEGIN_CAPTURE = auto()
    END_CAPTURE = auto()
    COPY_CALL = auto()
    """It copies or sets memory."""
    GRAPH_BUILD = auto()
    """A captured graph is made ready to launch."""
    BLOCKING = auto()
    """The host waits in it for the device: a synchronisation, or a copy that is not asynchronous."""
    DEVICE_SYNC = auto()
    STREAM_SYNC = auto()
    STREAM_WAIT = auto()
    """A stream is told to wait for an event."""
    ALLOCATION = auto()
    """Memory is taken from the driver or, with RELEASE, given back."""
    RELEASE = auto()
    FREE = auto()
    """A release that waits for the device."""
    CODE_LOADING = auto()
    QUEUE_FULL = auto()
    """The host waits for room in the launch queue."""
    RECORDING_END = auto()
    """A mark: the recorder stopped here."""

    # Device work
    COMMUNICATION = auto()
    TO_HOST = auto()
    TO_DEVICE = auto()
    WITHIN_DEVICE = auto()
    PAGEABLE = auto()
    DRIVER_COPY = auto()
    """A kernel of the driver's, which does a copy or a set."""
    TENSOR_CORES = auto()
    NO_TENSOR_CORES = auto()
    """With neither role, their use is unknown."""
    FLOAT32 = auto()
    TF32 = auto()
    UNROUNDED = auto()
    """Its matrix cores take fp32 as it is."""
    VECTOR_PRODUCT = auto()
    ALIGNED = auto()
    UNALIGNED = auto()
    GENERIC = auto()
    """One of the framework's own kernels, and no library's fused one."""
    LAYOUT_CONVERSION = auto()
    BEFORE_AMPERE = auto()
    SINCE_AMPERE = auto()

    # Operators
    TENSOR_OPERATOR = auto()
    """One of the framework's own, which is what the user wrote if it is the outermost."""
    REPLAYED = auto()
    """It is from a graph's capture, and stands in a replay's launch without taking any time."""
    HIDDEN = auto()
    """The framework leaves it out of its own tables."""
    READS_SCALAR = auto()
    DATA_DEPENDENT_SHAPE = auto()
    MATRIX_PRODUCT = auto()
    HAS_COST = auto()
    HAS_PROFILER_FLOPS = auto()
    """With HAS_COST: see `Formulas`."""
    BACKEND = auto()
    """A convolution or attention may hand its work to it."""
    LAYER = auto()
    """A product or a convolution of any kind, of which a model's layers are made."""
    ATTENTION = auto()
    RESIDUAL = auto()
    """A sum, such as that of a layer's input and output."""
    EMBEDDING = auto()
    LOSS = auto()
    TOKEN_CHOICE = auto()
    APPEND = auto()
    BETWEEN_PASSES = auto()
    """Training loops call it to move a batch, to log a loss or to treat all parameters."""
    SCALE_UPDATE = auto()
    PARAMETER_UPDATE = auto()
    """Arithmetic that an optimizer does on one tensor."""
    UPDATE_TEMPORARY = auto()
    """Arithmetic whose result an optimizer writes to a new tensor."""
    BATCHED_UPDATE = auto()
    AUTOGRAD_NODE = auto()
    NAMESPACED = auto()
    """It is registered in a namespace, as a custom autograd function is not."""
    WRAPPER = auto()
    """It has the kind of an operator, but only holds others or waits for them."""
    ONLY_ALLOCATES = auto()
    ONLY_WAITS = auto()
    """An operator or a frame whose time is that of a device, of another thread or of other workers."""
    GRADIENT_ACCUMULATION = auto()
    GRADIENT_COPY = auto()
    CAST = auto()
    STAYS_FLOAT32 = auto()
    """Autocast does not halve what it allocates."""
    ONE_PASS = auto()
    """It reads and writes its tensors once, and computes little, so that memory bounds it."""
    BATCHED_PRODUCT = auto()
    SOFTMAX = auto()
    LOG_SOFTMAX = auto()
    FORWARD_ONLY = auto()
    """A model calls it, and no backward formula does."""
    TRACKED = auto()
    """It ran while autograd was recording."""
    NAN_CHECK = auto()
    FUSED_UPDATE = auto()
    CAN_BE_FUSED = auto()
    """The step of an optimizer that has a fused form."""
    GRADIENT_SEED = auto()
    """It may make the gradient of the loss, with which a backward pass begins."""

    # Ranges and Python frames
    DATA_LOADER = auto()
    IN_PROCESS = auto()
    """A data loader without worker processes."""
    OWN_LOADING = auto()
    """The user's own code, whose name says that it loads data."""
    OPTIMIZER_STEP = auto()
    ZERO_GRAD = auto()
    HOST_COLLECTIVE = auto()
    """The host itself communicates."""
    DEVICE_COLLECTIVE = auto()
    """The host only hands it to a device."""
    CALLS_COLLECTIVE = auto()
    """An operator that Paddle's own summary counts as communication."""
    JOINS_COLLECTIVE = auto()
    """The operator that starts one, or waits for its result."""
    COMPILING = auto()
    COMPILED_REGION = auto()
    """A frame that Dynamo compiled. It wraps eager code too, and nests after a graph break."""
    ACTION = auto()
    """A hook of a training loop or, with MODULE_RANGE, a module, as Lightning marks them."""
    MODULE_RANGE = auto()
    DATA_PARALLEL = auto()
    REPLICATION = auto()
    DDP = auto()
    FSDP = auto()
    GATHERS_PARAMETERS = auto()
    REDUCES_GRADIENTS = auto()
    MODULE_CALL = auto()
    """With the next three: frames that tell what a memory snapshot's stack was doing."""
    MOVES_MODULE = auto()
    BACKWARD_CODE = auto()
    OPTIMIZER_CODE = auto()
    GARBAGE_COLLECTION = auto()
    EMPTY_CACHE = auto()
    SLEEP = auto()
    BUILT_IN = auto()
    HANDS_ON = auto()
    """A decorator or a dispatcher, whose name tells nothing of the work."""
    RECOMPUTES = auto()
    """The frame in which activation checkpointing runs a function again."""
    SERVER_STEP = auto()
    """A server's own label for one batch."""
    SERVER_LOOP = auto()
    """The function that runs one batch of a server."""
    BEFORE_STEP = auto()
    """With AFTER_STEP, a part of a server's step that lies outside its label, such as drafting."""
    AFTER_STEP = auto()
    CAPTURE_LABEL = auto()
    """A server's label for capturing the graphs of one batch size."""
    GENERATE = auto()
    TRAINER = auto()
    """The loop of the Hugging Face Trainer."""
    PREFILL = auto()
    DECODE = auto()
    MIXED = auto()

    # torch.compile
    COMPILE_PHASE = auto()
    """One for each phase, which COMPILING may mark twice."""
    COMPILE_NOTE = auto()
    """It describes the phase around it."""
    FRAME_COMPILE = auto()
    """The phase that compiles a Python frame, and not only its backward graph."""
    GUARDS = auto()
    GRAPH_PROLOGUE = auto()
    GRAPH_CALL = auto()
    FX_GRAPH = auto()
    FX_NODE = auto()
    FUSING = auto()
    """The graph that runs it has been through a compiler that fuses operators."""
    GENERATED = auto()
    """A kernel that the compiler wrote, or its launcher."""
    RESUMED = auto()
    """The rest of a function after a graph break."""
    BOOKKEEPING = auto()
    """An unbroken graph's wrappers run it too, to write inputs back and to rebuild views."""


NOT_THE_COST = (
    Role.ONLY_WAITS
    | Role.WRAPPER
    | Role.COMPILED_REGION
    | Role.GRAPH_CALL
    | Role.GRAPH_PROLOGUE
    | Role.GUARDS
)
"""Operators that wait for work or hold it, and do none of their own."""

FAMILIES = (
    "communication",
    "triton",
    "optimizer",
    "copy",
    "attention",
    "convolution",
    "gemm",
    "softmax",
    "normalisation",
    "other",
    "reduction",
    "elementwise",
)
"""Of kernels. Copies and sets are of the family "copy"."""

MATRIX_FAMILIES = ("gemm", "convolution", "attention")
