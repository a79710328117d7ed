import pytest

from profboard.model.units import format_bytes, format_share, format_time


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (format_time(12_440_000), "12.4 ms"),
        (format_time(999_900), "1.00 ms"),
        (format_time(17), "17 ns"),
        (format_time(-2_500), "-2.50 µs"),
        (format_time(3_600e9), "3,600 s"),
        (format_bytes(1.95 * 2**30), "1.95 GiB"),
        (format_bytes(512), "512 B"),
        (format_share(0.1234), "12.3%"),
        (format_share(0.0001), "<0.1%"),
        (format_share(0), "0%"),
    ],
)
def test_three_significant_digits_and_a_unit(text, wanted):
    assert text == wanted
