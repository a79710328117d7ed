"""Lists of whole numbers as text that is half as long as JSON's, and made without a loop over them."""

import numpy as np

from profboard.model.arrays import Ints

_BITS = 5
_LAST_DIGITS, _OTHER_DIGITS = ord("0"), ord("]")
_LIMITS = 1 << np.arange(_BITS, 63, _BITS)


def pack_numbers(numbers: Ints) -> str:
    """Each in base 32, lowest digit first. A number's last digit counts from "0", and its others from "]"."""
    more = np.searchsorted(_LIMITS, numbers, "right")[:, None]
    places = np.arange(more.max(initial=0) + 1)
    digits = (numbers[:, None] >> places * _BITS).astype(np.uint8) % 2**_BITS
    digits += np.where(places < more, np.uint8(_OTHER_DIGITS), np.uint8(_LAST_DIGITS))
    return bytes(digits[places <= more]).decode()
