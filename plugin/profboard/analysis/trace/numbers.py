"""Lists of whole numbers as text that is half as long as JSON's, and made without a loop over them."""

import numpy as np

from profboard.model.arrays import Ints

_BITS = 5
_LAST_DIGITS, _OTHER_DIGITS = ord("0"), ord("]")
_SHIFTS = np.arange(0, 63, _BITS)[:, None]


def pack_numbers(numbers: Ints) -> str:
    """Each in base 32, lowest digit first. A number's last digit counts from "0", and its others from "]"."""
    places = -(-int(numbers.max(initial=1)).bit_length() // _BITS)
    if places == 1:
        return (numbers.astype(np.uint8) + np.uint8(_LAST_DIGITS)).tobytes().decode()
    rest = numbers >> _SHIFTS[:places]
    goes_on = (rest >= 2**_BITS).view(np.uint8)
    digits = (rest.astype(np.uint8) & np.uint8(2**_BITS - 1)) + np.uint8(_LAST_DIGITS)
    digits += goes_on * np.uint8(_OTHER_DIGITS - _LAST_DIGITS)
    digits[1:] *= goes_on[:-1]
    return digits.T.tobytes().translate(None, b"\0").decode()


def differences(numbers: Ints, first: int) -> Ints:
    """`np.diff` with `prepend=first`, whose overhead would be a tenth of a window's time."""
    found = numbers.astype(np.int64)
    found[1:] -= numbers[:-1]
    found[:1] -= first
    return found
