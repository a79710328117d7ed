"""The parts of a name, and the short form in which it is displayed."""

import functools
import re
import sys

import msgspec

MODULE_PREFIX = "nn.Module: "
_LOCATION = re.compile(r"(.*)\((\d{1,9})\): (.*)", re.DOTALL)
_BUILT_IN = re.compile(r"^<built-in (?:function|method) (\S+?)(?: of .*)?>$")
_INSTALLED = re.compile(
    r"(site|dist)-packages/|(^|/)[lL]ib/python[\d.]*/|(^|/)Lib/|torchinductor_|/profboard/record/|^<(?!ipython)|^\{"
)
# The recorder cuts the import path off a file's name, so an installed package shows only by its own name.
_PACKAGES = frozenset(
    """
    torch torchvision torchaudio torchdata torchrec torchao torchmetrics functorch triton numpy scipy pandas
    PIL cv2 sklearn sympy networkx einops timm transformers diffusers tokenizers accelerate peft trl
    safetensors huggingface_hub deepspeed megatron apex transformer_engine xformers flash_attn flashinfer
    vllm sglang lightning lightning_fabric lightning_utilities pytorch_lightning paddle ray tqdm wandb
    tensorboard hydra omegaconf click IPython ipykernel typing_extensions profboard
    """.split()  # noqa: SIM905
)
_NAMES_USERS_TAKE = frozenset({"code", "profile", "trace", "test", "types", "token", "parser", "main"})
_RETURN_TYPE = re.compile(r"^(void |std::enable_if<.*?>::type )")
_WRAPPER = re.compile(r"(^|::)(kernel2?|device_kernel|kentry)$")
_SHORT_ENOUGH = 48
_MOST_EXAMINED = 2000
_IS_CPP = re.compile(r"^void |::.*[<(]|^\w+<.*\)$")
_NAMESPACES = re.compile(r"(?:\(anonymous namespace\)|\b[A-Za-z_]\w*)::")
_CALL = re.compile(r"(\w+)([<(])(.*)", re.DOTALL)
# In PyTorch's generic kernels, a template argument says what the kernel does.
_FUNCTOR = re.compile(r"\b\w*(?:[Ff]unctor\w*|_kernel_impl|[a-z]Ops\b)|\b\w+(?=\((?:Tensor|Scalar))")
_APPLIES_FUNCTOR = re.compile(r"elementwise_kernel|^multi_tensor_apply_kernel|^reduce_kernel")
_GENERIC = re.compile(r"gpu_kernel\w*|[AB]UnaryFunctor|BinaryFunctor")
_SIZES = re.compile(r"\[(\d+(?:, \d+)*)\]")

CAUSE_LABELS = {
    "compute": "Compute",
    "communication": "Exposed communication",
    "copy": "Exposed copies",
    "idle": "Idle",
    "loading": "Loading data",
    "capturing": "Capturing a graph",
    "compiling": "Compiling",
    "code_loading": "Loading code",
    "allocating": "Allocating",
    "blocking": "After a blocking call",
    "communicating": "Communicating",
    "dispatching": "Running operators",
    "python": "Running Python",
    "unrecorded": "Host, not recorded",
    "latency": "Launch latency",
    "dependency": "Queued, not started",
    "lost": "Work not recorded",
}
"""As the page's lib/causes.ts has them, so that a search finds what is displayed."""


class Frame(msgspec.Struct, frozen=True):
    function: str
    file: str | None = None
    """None for built-in functions and modules."""
    line: int | None = None
    is_user: bool = False


@functools.lru_cache(maxsize=1 << 16)
def parse_frame(name: str) -> Frame:
    """From `path/file.py(123): function`."""
    location = _LOCATION.fullmatch(name)
    if location is None:
        return Frame(name)
    return Frame(location[3], location[1], int(location[2]), is_user_file(location[1]))


@functools.lru_cache(maxsize=1 << 14)
def is_user_file(file: str) -> bool:
    file = file.replace("\\", "/")
    package = file.partition("/")[0].removesuffix(".py")
    in_standard_library = package in sys.stdlib_module_names and package not in _NAMES_USERS_TAKE
    return not (in_standard_library or package in _PACKAGES or _INSTALLED.search(file))


def fits(name: str, pattern: str) -> bool:
    """`*` stands for any text. It is no regular expression, which many stars would make slow."""
    pieces = pattern.split("*")
    if len(pieces) < 2:
        return name == pattern
    if not name.startswith(pieces[0]):
        return False
    at = len(pieces[0])
    for piece in pieces[1:-1]:
        if (at := name.find(piece, at)) < 0:
            return False
        at += len(piece)
    return name[at:].endswith(pieces[-1])


def is_module(name: str) -> bool:
    return name.startswith(MODULE_PREFIX)


def without_number(module: str) -> str:
    """PyTorch names a module by its class and a number: `Linear_3`."""
    stem, _, number = module.rpartition("_")
    return stem if stem and number.isdecimal() else module


def without_version(call: str) -> str:
    """Paddle names a runtime call as CUPTI does: `cudaFree_v3020`."""
    return re.sub(r"_v\d{4,5}$", "", call)


def describe_frame(name: str) -> str:
    """For a sentence: `step (train.py:12)`, without the file's folders."""
    frame = parse_frame(name)
    if frame.file is None:
        return name
    file = frame.file.replace("\\", "/").rpartition("/")[2]
    return f"{frame.function} ({file}:{frame.line})"


def frame_label(name: str) -> str:
    """For a cell or a bar, where modules and built-in functions are short too."""
    return _BUILT_IN.sub(r"\1 (built-in)", describe_frame(name).removeprefix(MODULE_PREFIX))


def function_name(name: str) -> str:
    """A kernel's name without its signature, unless the function is only a generic wrapper."""
    whole = _RETURN_TYPE.sub("", name).replace("(anonymous namespace)::", "")
    function = re.split(r"[<(]", whole, maxsplit=1)[0]
    return whole if _WRAPPER.search(function.lower()) or not function else function


def short_name(name: str) -> str:
    """A frame's label, or a kernel without return type, namespaces and parameters, as in lib/names.ts."""
    if "): " in name or name.startswith((MODULE_PREFIX, "<built-in ")):
        name = frame_label(name)
    name = name[:_MOST_EXAMINED]
    if len(name) <= _SHORT_ENOUGH or not _IS_CPP.search(name):
        return name
    call = _CALL.fullmatch(_NAMESPACES.sub("", _RETURN_TYPE.sub("", name).removeprefix("void ")))
    if call is None:
        return name
    function, bracket, rest = call.groups()
    if bracket == "(":
        return function
    template = rest[: _closing_bracket(rest)]
    if _APPLIES_FUNCTOR.search(function):
        for functor in _FUNCTOR.findall(template):
            if not _GENERIC.fullmatch(functor):
                return f"{functor} · {function}"
    return f"{function}<{template}>"


def _closing_bracket(text: str) -> int:
    depth = 1
    for bracket in re.finditer("[<>]", text):
        depth += 1 if bracket[0] == "<" else -1
        if not depth:
            return bracket.start()
    return len(text)


def compact_shapes(shapes: str) -> str:
    """`[[32, 64], [64], []]` reads `32×64, 64, []`."""
    inner = shapes[1:-1] if shapes.startswith("[[") and shapes.endswith("]]") else shapes
    return _SIZES.sub(lambda sizes: sizes[1].replace(", ", "×"), inner)
