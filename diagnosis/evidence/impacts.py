"""Regular impacts at an unexpected rate: the bearing is unknown, or it or the speed is wrong."""

import numpy as np

from motorfm.backbone.view1.lines import HARMONIC_WEIGHTS, HARMONICS, MAINS_HZ, both_ways, heights_at
from motorfm.backbone.view1.spectra import ALL_BANDS, ENVELOPES
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import FloatArray

# In multiples of the shaft speed: where the defect rates of bearings with 7 to 24 elements lie, and the
# range that is searched, which leaves room for a speed that is wrong by half.
PLAUSIBLE_ORDERS, SEARCHED_ORDERS = (2.4, 14), (1.3, 20)
# The search tries many rates, so it asks for more than a known rate must show.
CLEAR_ANYWHERE = 3.0
CANDIDATES = 12
SLOWER_COMB = 1.7


def stray_comb(
    ratios: FloatArray, step_hz: float, shaft_hz: float, machine: Machine
) -> tuple[float, int] | None:
    """The rate of the strongest clear comb in ratios (rows, bins), and the row that shows it best."""
    first, last = (round(order * shaft_hz / step_hz) for order in SEARCHED_ORDERS)
    tallest = ratios[ENVELOPES, first:last].max(0)
    if len(tallest) <= CANDIDATES or tallest.max() < np.exp(CLEAR_ANYWHERE):
        return None
    bins = first + np.argpartition(tallest, -CANDIDATES)[-CANDIDATES:]
    rates = ((bins[:, None] + (-0.3, 0, 0.3)).ravel() * step_hz).astype(np.float32)
    by_row = heights_at(ratios[None], (rates[:, None] * HARMONICS)[None], step_hz)[0] @ HARMONIC_WEIGHTS
    strengths = both_ways(by_row, 0)
    best = int(strengths.argmax())
    rate = float(rates[best])
    if strengths[best] < CLEAR_ANYWHERE or _has_a_slower_source(ratios, step_hz, rate, shaft_hz, machine):
        return None
    return rate, ALL_BANDS + int(by_row[ENVELOPES, best].argmax())


def is_supply(hz: float, step_hz: float, machine: Machine) -> bool:
    """Whether `hz` is twice the supply frequency, which the mains hold to about a tenth of a per cent."""
    supplies = (machine.line_hz,) if machine.line_hz else MAINS_HZ
    return any(abs(hz - 2 * supply) < step_hz / 2 + 0.002 * supply for supply in supplies)


def _has_a_slower_source(
    ratios: FloatArray, step_hz: float, hz: float, shaft_hz: float, machine: Machine
) -> bool:
    """The supply, the vanes, or the shaft at any speed near the stated one."""
    if any(is_supply(hz / multiple, step_hz, machine) for multiple in (1, 2, 3)):
        return True
    if machine.vanes and abs(hz / shaft_hz / machine.vanes - 1) < 0.01:
        return True
    multiples = (hz // shaft_hz, hz // shaft_hz + 1)
    neighbours = np.array([[hz / n * other for other in (1, 2, n - 1, n + 1)] for n in multiples if n > 1])
    heights = both_ways(heights_at(ratios[None], neighbours[None], step_hz)[0], 0)
    # An inner race has a line at the shaft rate and sidebands, but at another spacing than this.
    return bool((np.sort(heights, -1)[:, 1] > SLOWER_COMB).any())
