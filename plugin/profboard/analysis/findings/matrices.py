"""What the rules on matrix products know about each kernel."""

from collections.abc import Callable

import numpy as np

from profboard.analysis.findings.case import Case
from profboard.analysis.kernel_names import kernel_classes
from profboard.model.arrays import Ints, Mask, lookup
from profboard.model.details import Inputs
from profboard.model.profile import Profile


def matrix_kernels(case: Case, *families: str) -> Ints:
    return np.flatnonzero(case.device_work & kernel_classes(case.profile).of_family(*families))


def operator_inputs(profile: Profile, rows: Ints) -> Ints:
    return lookup(profile.host.inputs, profile.device.operator[rows])


def inputs_that(profile: Profile, rows: Ints, test: Callable[[Inputs], object]) -> Mask:
    """Whether the operator of each of these kernels has recorded inputs that pass the test."""
    distinct, at = np.unique(operator_inputs(profile, rows), return_inverse=True)
    return np.array([each >= 0 and bool(test(profile.inputs[each])) for each in distinct.tolist()], bool)[at]


def first_type(inputs: Inputs) -> str | None:
    return next((each for each in inputs.decoded("types") if isinstance(each, str) and each), None)
