"""Drivetrains in closed form, at any speed. `hz` is the shaft's rate at each sample."""

import numpy as np

RATE = 12_800
OUTER_ORDER = 3.585  # of a 6205


def ramp(first_hz, last_hz, seconds):
    return np.linspace(first_hz, last_hz, round(seconds * RATE))


def seconds_of(hz):
    return np.arange(len(hz)) / RATE


def turns_of(hz):
    return np.cumsum(hz) / RATE


def pulses(hz, per_turn=1):
    return 5 * np.clip(3 * np.sin(2 * np.pi * per_turn * turns_of(hz)), 0, 1)


def wave(hz, order, phase=0.0):
    return np.cos(2 * np.pi * order * turns_of(hz) + phase)


def ringing(kicks):
    """Through a resonance, which stays at 3 kHz whatever the speed."""
    time = np.arange(100) / RATE
    return np.convolve(kicks, np.exp(-900 * time) * np.sin(2 * np.pi * 3000 * time))[: len(kicks)]


def knocks(hz, order, slip=0.0):
    """Of peak about 1, `order` times a turn. A bearing's intervals vary by the share `slip`."""
    cycles = order * turns_of(hz)
    due = np.cumsum(np.random.default_rng(0).normal(1, slip, int(cycles[-1]) - 1))
    return ringing(np.bincount(np.searchsorted(cycles, due), minlength=len(hz))[: len(hz)])


def motor(hz, defect=0.0, seed=0):
    """In m/s², with an outer-race defect of that size."""
    noise = np.random.default_rng(seed).normal(size=(2, len(hz)))
    shaft = sum(
        size * wave(hz, order, order**2) for order, size in enumerate((0.15, 0.08, 0.06, 0.03, 0.04), 1)
    )
    return shaft + 0.2 * noise[0] + 0.1 * ringing(noise[1]) + 6 * defect * knocks(hz, OUTER_ORDER, 0.005)
