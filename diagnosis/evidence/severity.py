"""How far a bearing's defect has come, from signs that need no labels and no baseline.

Its impacts first hide in the machine's own noise, and only the envelope shows them. Then they stand out of
it. At last the damage spreads, and shakes the housing at low frequencies too.
"""

from dataclasses import replace

import numpy as np

from motorfm.backbone.measurements.levels import to_velocity
from motorfm.backbone.measurements.spectra import ALL_BANDS, FLOOR_BINS
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.result import Action, Evidence, Finding, Severity

ACTION_OF: dict[Severity, Action] = {"early": "watch", "advanced": "plan_repair", "severe": "act_now"}
# The impacts' RMS over that of all else, from which they stand out.
STANDING_OUT = 0.8
# The impacts' RMS in m/s² at USUAL_HZ: faint or strong whatever the background, heavy, and destructive.
FAINT, STRONG, HEAVY, DESTRUCTIVE = 1.0, 2.0, 3.0, 30.0
# Impacts grow with the speed, to about this power.
USUAL_HZ, SPEED_POWER = 30, 0.75
# In mm/s RMS: the floor and the defect's lines together, from which heavy impacts shake the housing.
SHAKING = 0.7
# Impacts as large as their background swing the envelope by about a third of its mean.
SIZE_PER_DEPTH = 3
HARMONICS = np.arange(1, 7)


def graded(seen: Observation, found: Evidence) -> Evidence:
    """`found` with each bearing defect's severity and strength, and the action that they call for."""
    return replace(
        found, findings=[_graded(seen, each) if each.fault == "bearing" else each for each in found.findings]
    )


def _graded(seen: Observation, finding: Finding) -> Finding:
    row = seen.group.names.index(finding.channel)
    size = max(seen.detection.channels[row].size, _size_by_depth(seen, row, finding.rate_hz or 0))
    strength = float(seen.spectra.rms[row] * size / np.hypot(1, size))
    severity, why = _severity(seen, row, size, strength, finding.rate_hz)
    # A defect that is not proven stays at `watch`, however strong it would be.
    action = finding.action if finding.action == "watch" else ACTION_OF[severity]
    reason = f"{finding.reason} {why}"
    return replace(
        finding, severity=severity, action=action, reason=reason, strength=float(f"{strength:.3g}")
    )


def _size_by_depth(seen: Observation, row: int, hz: float) -> float:
    """From how deeply the defect modulates the envelope. The network can underrate a very regular one."""
    power = seen.spectra.fine[row, ALL_BANDS]
    bins = np.rint(HARMONICS[:3] * hz / seen.spectra.fine_step_hz).astype(np.intp)
    # Under a Hann window, a line's height is a quarter of its amplitude times the length.
    return SIZE_PER_DEPTH * 4 * float(power[bins[bins < len(power)]].sum()) ** 0.5 / len(power)


def _severity(
    seen: Observation, row: int, size: float, strength: float, hz: float | None
) -> tuple[Severity, str]:
    if not seen.velocity:
        if size < STANDING_OUT:
            return "early", "They still hide in the machine's own noise."
        return "advanced", "They stand out of the machine's own noise. Give `unit` to tell if it is severe."
    level = strength / (seen.shaft_hz / USUAL_HZ) ** SPEED_POWER
    if level > HEAVY and seen.velocity.covers_band and (shaking := _shaking(seen, row, hz)) > SHAKING:
        return (
            "severe",
            f"They are heavy, at {strength:.1f} m/s² RMS, and shake the housing at {shaking:.1f} mm/s.",
        )
    if level > DESTRUCTIVE:
        return "severe", f"They are very heavy, at {strength:.0f} m/s² RMS."
    if level > (FAINT if size >= STANDING_OUT else STRONG):
        return "advanced", f"They stand out, at {strength:.2g} m/s² RMS."
    return "early", f"They are still faint, at {strength:.2g} m/s² RMS."


def _shaking(seen: Observation, row: int, hz: float | None) -> float:
    """In mm/s RMS. The shaft's lines are left out, since unbalance says nothing of a bearing."""
    assert seen.velocity
    spectra = seen.spectra
    bins = np.arange(spectra.power.shape[1])[seen.velocity.bins]
    floor = spectra.rms[row] * np.exp(spectra.log_floor[row, bins // FLOOR_BINS] / 2)
    lines = seen.line_sizes(hz * HARMONICS)[row] if hz else []
    return float(np.linalg.norm(np.append(to_velocity(floor, bins * spectra.step_hz), lines)))
