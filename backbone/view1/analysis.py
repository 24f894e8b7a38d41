"""What every modality makes of a batch of windows: a view for the network and a summary for the head."""

from dataclasses import dataclass, field

from motorfm.data_registry.recording import FloatArray

# Both modalities share one shape, so that they share every layer but the first, and one graph.
PLANES, BINS = 16, 768
# The first planes are measured, and hidden by the masked objective. The rest mark positions.
MEASURED_PLANES = 8
# Length of the summary's `cues` block: the line heights that the shipped head reads.
CUES = 96

# What a simulator knows about each machine, and so what the shipped head answers: two questions per
# modality, each with four answers, the sound one first.
QUESTIONS = {
    "vibration": {
        "bearing": ("sound", "outer", "inner", "ball"),
        "rotor": ("sound", "unbalance", "misalignment", "looseness"),
    },
    "current": {
        "winding": ("sound", "phase_a", "phase_b", "phase_c"),
        "rotor": ("sound", "broken_bar", "eccentricity", "both"),
    },
}


@dataclass(frozen=True)
class Analysis:
    """Float32 arrays that start with (windows, channels). The phases of a current count as one channel."""

    view: FloatArray  # (windows, channels, PLANES, BINS)
    summary: dict[str, FloatArray]  # named blocks, each (windows, channels, features); one is `cues`
    spectra: dict[str, FloatArray] = field(default_factory=dict)  # the evidence is read from these
