"""The only patterns of events' names. A trace mixes several dialects, so all apply to every file."""

import functools
import re
from typing import Literal

from profboard.model.details import NameParts
from profboard.model.events import Kind
from profboard.model.names import function_name
from profboard.model.roles import Role
from profboard.parsers.dialects import (
    ascend,
    collectives,
    compile,
    cuda,
    kernels,
    lightning,
    mtia,
    paddle,
    python,
    pytorch,
    serving,
)

DIALECTS = (
    ascend.ASCEND,
    mtia.MTIA,
    collectives.COLLECTIVES,
    lightning.LIGHTNING,
    compile.COMPILE,
    pytorch.PYTORCH,
    paddle.PADDLE,
    python.PYTHON,
    serving.SERVING,
    cuda.CUDA,
    cuda.ROCM,
    cuda.XPU,
    kernels.KERNELS,
)
"""Where the first pattern that fits wins, the more particular dialect comes first."""

Section = Literal["runtime", "host", "frames", "device", "marks"]

DEVICE_PROCESSES = {name for each in DIALECTS for name in each.device_processes}
RUNTIME_PROCESSES = {name for each in DIALECTS for name in each.runtime_processes}
LAUNCH_FLOWS = {category for each in DIALECTS for category in each.launch_flows}

_FAMILIES = [(family, re.compile(text)) for each in DIALECTS for family, text in each.families.items()]
_READERS = [(role.value, read) for each in DIALECTS for role, read in each.parts.items()]


@functools.lru_cache(maxsize=1 << 14)
def kind_of(category: str, name: str) -> Kind | None:
    return next((kind for start, kind in _kinds(category) if start.match(name)), Kind.OTHER)


@functools.lru_cache(maxsize=1 << 16)
def roles_of(section: Section, name: str) -> int:
    """The value of all its roles together."""
    found = 0
    for role, pattern in _patterns(section):
        if pattern.search(name):
            found |= role
    return found


def parts_of(name: str, roles: int) -> NameParts | None:
    return next((read(name) for wanted, read in _READERS if roles & wanted), None) if roles else None


def classify_kernel(name: str) -> tuple[str, Role]:
    """Its family, and what its name tells of Tensor Cores."""
    return _classify("direct_copy" if "direct_copy_kernel" in name else function_name(name).lower())


@functools.lru_cache(maxsize=1 << 12)
def _classify(function: str) -> tuple[str, Role]:
    family = next((family for family, pattern in _FAMILIES if pattern.search(function)), None)
    return (family, kernels.tensor_core_use(family, function)) if family else ("other", Role(0))


@functools.lru_cache(maxsize=1 << 10)
def _kinds(category: str) -> list[tuple[re.Pattern[str], Kind | None]]:
    rules = (rule for dialect in DIALECTS for rule in dialect.kinds)
    return [(re.compile(start), kind) for wanted, start, kind in rules if re.fullmatch(wanted, category)]


@functools.cache
def _patterns(section: Section) -> list[tuple[int, re.Pattern[str]]]:
    return [
        (role.value, re.compile(text)) for each in DIALECTS for role, text in getattr(each, section).items()
    ]
