"""What the simulators know about each machine, and so what the pretrained network answers."""

# Two questions per modality, each with four answers, the sound one first.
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
DEFECTS = QUESTIONS["vibration"]["bearing"][1:]
# The detector's outputs for a whole view: logits, but for SIZE, which is half the logarithm of a bearing
# defect's RMS over the background's.
SOUND_BEARING, ROTOR, SIZE, GEAR, RUNNING, WHOLE_OUTPUTS = 0, slice(1, 5), 5, 6, 7, 8
