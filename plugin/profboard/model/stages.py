"""The stages of an operator, for frameworks that record them."""

from dataclasses import dataclass
from enum import IntEnum

from profboard.model.arrays import Ints


class Stage(IntEnum):
    SHAPE_INFERENCE = 0
    COMPUTE = 1
    NODE_CREATION = 2
    """Making the node that the backward pass will run."""


@dataclass(frozen=True)
class Stages:
    """One of `Profile.extras`."""

    of_name: Ints
    """For each of `Profile.names`, the stage that an event of that name is inside an operator, or NONE."""
