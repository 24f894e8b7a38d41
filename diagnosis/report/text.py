"""A diagnosis as a few lines for a terminal."""

import math

from motorfm.data_registry.register import place_name
from motorfm.diagnosis.result import Diagnosis
from motorfm.diagnosis.wording import named

LISTED_CHANNELS = 8


def as_text(diagnosis: Diagnosis) -> str:
    confidence = diagnosis.confidence
    answers = [
        f"{level} {word}"
        + (f" ({math.floor(round(100 * share, 6))} %)" if (share := confidence[level]) else "")
        for level, word in diagnosis.answer.items()
        if word
    ]
    rows = [
        ("Action", f"{diagnosis.action}. {diagnosis.next_step}"),
        ("Answer", f"{', '.join(answers) or 'none'}; status {diagnosis.status}"),
    ]
    if diagnosis.health is not None:
        rows.append(
            (
                "Health",
                f"{diagnosis.health:.2f}, {'alarm' if diagnosis.alarm else 'no alarm'} (the threshold is 1)",
            )
        )
    rows += [("Change", change) for change in diagnosis.changes]
    for finding in diagnosis.findings:
        when = (
            ""
            if finding.start_s is None
            else f", worst from {round(finding.start_s, 1):g} to {round(finding.end_s or 0, 1):g} s"
        )
        what = named(finding.fault, finding.location, finding.severity)
        rows.append(("Finding", f"{what} on {finding.channel}{when}. {finding.reason}"))
    for level in diagnosis.levels[:LISTED_CHANNELS]:
        unit = f" {level.unit}" if level.unit else ""
        text = f"{level.channel}: RMS {level.rms:.3g}{unit}, peak {level.peak:.3g}{unit}, "
        text += f"crest factor {level.crest_factor:.1f}, kurtosis {level.kurtosis:.1f}"
        rows.append(
            (
                "Levels",
                text + (f", {level.velocity_rms_mm_s:.2f} mm/s RMS" if level.velocity_rms_mm_s else ""),
            )
        )
    if diagnosis.zone:
        rows.append(("Zone", diagnosis.zone))
    if diagnosis.measured:
        rows.append(
            ("Measured", ", ".join(f"{name} {value:.5g}" for name, value in diagnosis.measured.items()))
        )
    rows += [("Note", warning) for warning in diagnosis.warnings if warning not in diagnosis.next_step]
    place = place_name(diagnosis.source, diagnosis.asset, diagnosis.point)
    lines = [f"{place}: {diagnosis.verdict}", *(f"  {name:9}{text}" for name, text in rows)]
    return "\n".join(map(printable, lines))


def printable(text: str) -> str:
    """A name from a file or a manifest must not steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
