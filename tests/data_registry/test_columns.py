"""Every column is used as what it is, or named as left out."""

import numpy as np
import pytest

from motorfm import InputError, Recording, read_manifest
from motorfm.cli import main

G = 9.80665


def rows_of(samples, row="{},{},{}"):
    return "".join(row.format(*values, t=at / 1000, n=at + 1) + "\n" for at, values in enumerate(samples))


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        (";Headers, time,x,y,z", "{t},{},{},{}"),
        ("Logger 4,time,x,y,z", "{t},{},{},{}"),
        ("Channels:,x,y,z", "{},{},{}"),
        ("Names x y z", "{} {} {}"),
        ("x,y,z", "{t},{},{},{}"),
        ('"x" "y" "z"', '"{n}" {} {} {}'),
        ("x,y,z,Comment", "{},{},{}"),
        ("10:15:00.000 -> x,y,z", "10:15:{t:06.3f} -> {},{},{}"),
        ("ready", "x:{},y:{},z:{}"),
        ("", "x = {}  y = {}  z = {}"),
        ("", "10:15:{t:06.3f} -> x: {}\ty: {}\tz: {}"),
    ],
)
def test_each_value_keeps_its_own_name(read_text, samples_of, noise, heading, row):
    recording = read_text(f"{heading}\n{rows_of(noise, row)}", sample_rate=1000)
    assert (recording.groups[0].names, recording.warnings) == (("x", "y", "z"), ())
    np.testing.assert_allclose(samples_of(recording), noise, atol=1e-6)


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("x,y,z", "<{}>,{},{}"),
        ("t,x,y,turned", "{t},{},{},{n}"),
        ("t,x,y,time", "{t},{},{},{}"),
    ],
)
def test_no_column_of_numbers_vanishes(read_text, noise, heading, row):
    recording = read_text(f"{heading}\n{rows_of(noise, row)}", sample_rate=1000)
    told = " ".join([*recording.groups[0].names, *recording.warnings]).split()
    assert set(heading.split(",")) - {"t"} <= set(told)


@pytest.mark.parametrize(
    "heading",
    [
        "ax,gx,mx",
        "AcX,GyX,Tmp",
        "x,gyro_x,yaw",
        "x,Pressure 1,Force",
        "x,Oil (l/min),Wall (µε)",
        "x,y,z\ng,g0,kg",
    ],
)
def test_other_sensors_are_left_out_by_name(read_text, noise, heading):
    recording = read_text(f"{heading}\n{rows_of(noise)}", sample_rate=1000)
    assert [len(group.names) for group in recording.groups] == [1]
    assert ["left out" in warning for warning in recording.warnings] == [True, True]


@pytest.mark.parametrize("heading", ["gx,g_y,gz", "Motor (DE/H),Roll 3 DE,Ch3 (10mV/g)"])
def test_a_name_that_could_be_an_accelerometer_is_one(read_text, noise, heading):
    assert len(read_text(f"{heading}\n{rows_of(noise)}", sample_rate=1000).groups[0].names) == 3


def test_a_mask_is_no_signal(noise):
    recording = Recording(np.c_[noise[:, 0], noise[:, 1] > 0], 1000)
    assert (recording.groups[0].names, recording.doubts) == (("ch1",), ())
    assert "two values" in recording.warnings[0]


@pytest.mark.parametrize(
    ("heading", "clock"),
    [
        ("", lambda s: f"9,{59 + int(s) // 60},{int(s) % 60},{round(s % 1 * 1e6)}"),
        (
            "year,month,day,hour,minute,second,x,y,z\n",
            lambda s: f"2024,3,1,9,{30 + int(s) // 60},{s % 60:.3f}",
        ),
        ("secs,nsecs,x,y,z\n", lambda s: f"{1_700_000_000 + int(s)},{round(s % 1 * 1e9)}"),
    ],
)
def test_a_clock_in_several_columns_is_one_clock(read_text, samples_of, noise, heading, clock):
    rows = [f"{clock((59_700 + at) / 1000)},{x},{y},{z}\n" for at, (x, y, z) in enumerate(noise)]
    recording = read_text(heading + "".join(rows))
    assert (recording.groups[0].sample_rate, recording.warnings) == (1000, ())
    np.testing.assert_allclose(samples_of(recording), noise, atol=1e-6)


def test_a_drives_two_axes_become_three_phases():
    angle = 2 * np.pi * 50 * np.arange(2000) / 2000
    axes = np.c_[np.cos(angle), np.sin(angle), 1 + np.sin(7 * angle) / 99]
    recording = Recording(axes, 2000, unit="A", channels="I_alpha|I_beta|I_q")
    (group,) = recording.groups
    balanced = np.cos(angle - 2 * np.pi / 3 * np.arange(3)[:, None])
    np.testing.assert_allclose(group.read(0, 2000), balanced, atol=1e-6)
    assert "I_q" in recording.warnings[0]
    assert Recording(axes, 2000, unit="A", channels="Ia|Ib|Ialpha").groups[0].names == ("Ia", "Ib")


@pytest.mark.parametrize(
    ("heading", "rpm"),
    [("Speed (rad/s),4-Torque", 1500), ("Speed (Hz),2nd stage", 9424.8), ("Speed,300 mm arm", None)],
)
def test_a_speed_comes_from_its_column_and_never_from_the_next_heading(read_text, noise, heading, rpm):
    text = f"x,{heading}\n" + rows_of(noise / [1, 100, 1] + [0, 157.08, 0])
    assert read_text(text, sample_rate=1000).machine.rpm == (rpm and pytest.approx(rpm, rel=1e-4))


@pytest.mark.parametrize(
    ("unit", "factor"),
    [
        ("mm/s RMS", 1),
        ("ips pk", 25.4),
        ("g-force", G),
        ("Grms", G),
        ("(m/s^2)", 1),
        ("m·s⁻²", 1),
        ("in/s 0-pk", 25.4),
    ],
)
def test_units_as_instruments_spell_them(read_text, samples_of, noise, unit, factor):
    for recording in (
        read_text(f"x,y,z\n{unit},{unit},{unit}\n{rows_of(noise)}", sample_rate=1000),
        Recording(noise, 1000, unit=unit),
    ):
        assert recording.groups[0].unit
        np.testing.assert_allclose(samples_of(recording), factor * noise, atol=1e-4)


def test_samples_over_the_range_are_clipped_and_counted(read_text, samples_of, noise):
    recording = read_text(f"x,y,z\n{rows_of(noise[:300])}∞,0,-∞\n{rows_of(noise[300:])}", sample_rate=1000)
    assert samples_of(recording)[300] == pytest.approx([noise[:, 0].max(), 0, noise[:, 2].min()])
    assert "x is clipped" in recording.warnings[0]


@pytest.mark.parametrize("name", ["Fan™", "مضخة", "Ã", "Süd"])
def test_valid_utf8_is_utf8(tmp_path, name):
    (tmp_path / "manifest.csv").write_text(f"file,asset\n{name}.wav,{name}\n", encoding="utf-8")
    assert read_manifest(tmp_path)[0].source == f"{name}.wav"


@pytest.mark.parametrize(("kept", "lost"), [(40, 22), (512, 37)])
def test_buffers_that_were_dropped_unseen_are_a_doubt(kept, lost):
    at = np.arange(20_000)
    current = np.sin(2 * np.pi * 50 * at / 10_000) + np.random.default_rng(0).normal(0, 0.005, len(at))
    (doubt,) = Recording(current[at % (kept + lost) < kept], 10_000, quantity="current").doubts
    assert f"every {kept} samples" in doubt


def test_a_scale_that_no_sensor_has_is_bad_input(noise):
    with pytest.raises(InputError, match=r"`scale`.*out of range"):
        Recording(noise, 1000, scale=1e15)


def test_an_option_that_is_given_twice_is_not_settled_by_its_order(capsys):
    assert main(["inspect", "a.wav", "--rpm", "1480", "--rpm", "1780"]) == 2
    assert "1480 and as 1780" in capsys.readouterr().err


@pytest.mark.parametrize("text", ["file,rpm\na.wav,1480\nb.wav,1490\n", "Plant 2\nAsset;Point\nFan 1;DE\n"])
def test_a_manifest_or_a_register_is_refused_as_one(read_text, text):
    with pytest.raises(InputError, match="list of recordings or machines"):
        read_text(text, sample_rate=1000)


@pytest.mark.parametrize(
    ("above", "row"), [("asset,x,y,z", "Fan 1,{},{},{}"), ("File,a.csv\nx,y,z", "{},{},{}")]
)
def test_a_recording_may_name_its_machine_or_its_file(read_text, noise, above, row):
    assert read_text(f"{above}\n{rows_of(noise, row)}", sample_rate=1000).groups[0].names == ("x", "y", "z")
