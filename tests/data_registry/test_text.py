import io
import random
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motorfm import InputError, read
from motorfm.data_registry.errors import MissingFactError
from motorfm.data_registry.reading import inspect

G = 9.80665
START = datetime(2024, 3, 1, 23, 59, 59, 950_000)
CLOCKS = {
    "Time (s)": lambda seconds: f"{seconds:.7f}",
    "t [ms]": lambda seconds: f"{1e3 * seconds:.4f}",
    "time_us": lambda seconds: f"{1e6 * seconds:.0f}",
    "Time (h)": lambda seconds: f"{seconds / 3600:.6e}",
    "Zeit": lambda seconds: f"{seconds:.6e}",
    "epoch": lambda seconds: f"{1.7e9 + seconds:.6f}",
    "timestamp": lambda seconds: f"{START + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S.%f}",
    "Time": lambda seconds: f"{START + timedelta(seconds=seconds):%d/%m/%Y %I:%M:%S.%f %p}",
}


def rows_of(samples, delimiter=","):
    return "".join(delimiter.join(f"{value:.4f}" for value in row) + "\n" for row in samples)


def timed(times, samples, heading="Time (s)"):
    return f"{heading},x\n" + "".join(f"{t},{row[0]}\n" for t, row in zip(times, samples, strict=False))


@settings(max_examples=150)
@given(
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " .", " ,", ",,"]),
    padding=st.sampled_from(["", " "]),
    quote=st.sampled_from(["", '"']),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    clock=st.sampled_from(list(CLOCKS)),
    rate=st.sampled_from([1000, 12_000, 25_600]),
    channels=st.integers(1, 3),
    title=st.sampled_from([[], ["Pump 7, drive end", "", "Operator: Müller"], ["# run 12"]]),
    footer=st.sampled_from([[], ["", ""], ["End of data"]]),
    index=st.booleans(),
    seed=st.integers(0, 99),
)
def test_a_signal_written_in_any_dialect_is_read_back_exactly(
    samples_of, marks, padding, quote, newline, encoding, clock, rate, channels, title, footer, index, seed
):
    delimiter, decimal = marks
    if marks == ",," or delimiter == " ":
        quote = '"'
    samples = np.random.default_rng(seed).standard_normal((150, channels)).round(4)
    table = [["Sample"] * index + [clock, *(f"{axis} (m/s²)" for axis in "XYZ"[:channels])]]
    for at, row in enumerate(samples):
        cells = [str(at + 1)] * index + [CLOCKS[clock](at / rate), *map(str, row)]
        table.append([cell.replace(".", decimal) for cell in cells])
    lines = [(delimiter + padding).join(quote + cell + quote for cell in row) for row in table]
    recording = read(io.BytesIO(newline.join([*title, *lines, *footer]).encode(encoding)))
    (group,) = recording.groups
    assert (group.names, group.unit) == (tuple("XYZ"[:channels]), "m/s²")
    assert group.sample_rate == pytest.approx(rate, rel=2e-4)
    np.testing.assert_array_equal(samples_of(recording), samples.astype(np.float32))


def test_mangled_text_gives_a_recording_or_a_message_of_our_own(noise):
    sound = [
        timed(np.arange(80) / 1000, noise),
        "Sample rate;2,5 kHz\nUnit;g;g;g\na;b;c\n" + rows_of(noise[:80], ";").replace(".", ","),
        timed([CLOCKS["Time"](at / 1000) for at in range(80)], noise, "Time"),
        "fs=1000\n" + rows_of(noise[:80], "   "),
        "Delta_X\t0.001\n" + "".join(f"\t{value}\n" for value in noise[:80, 0]),
    ]
    scraps = [
        *',;\t \n\r"#.-:e0\0µ',
        "nan",
        "inf",
        "1e999",
        "\n\n",
        "12:00",
        "Hz",
        "9" * 400,
        "rpm 0\n",
        "time",
    ]
    rng, outcomes = random.Random(0), set()
    for _ in range(600):
        text = rng.choice(sound)
        for _ in range(rng.choice([1, 2, 8])):
            at = rng.randrange(rng.choice([60, len(text)]) + 1)
            edits = [text[:at] + rng.choice(scraps) + text[at + rng.choice([0, 1, 20]) :]] * 6
            text = rng.choice(
                [*edits, text[:at], text[at:], text.replace(rng.choice(scraps), rng.choice(scraps))]
            )
        try:
            found = inspect(io.BytesIO(text.encode()))
        except InputError as error:
            assert error.__cause__ is None, text  # a cause is an accident that was dressed up as a message
            outcomes.add("refused")
        else:
            assert found["samples"] > 0 and np.isfinite(found["sample_rate"]), text
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


@given(st.binary(max_size=300) | st.text("0123456789.,; -\n", max_size=300).map(str.encode))
def test_arbitrary_bytes_give_a_recording_or_an_input_error(data):
    try:
        assert read(io.BytesIO(data), sample_rate=1000).groups
    except InputError as error:
        assert str(error).startswith("upload: ")


@pytest.mark.parametrize(
    ("header", "rate"),
    [
        ("Sample rate: 25,600 Hz", 25_600),
        ("Sampling Frequency [kHz],25.6", 25_600),
        ("# fs=12000", 12_000),
        ("SampleRate,51.2 kS/s", 51_200),
        ("Sample interval (ms): 0.1", 10_000),
        ("Start,Increment\n0.5,2e-05\nx,y,z", 50_000),
    ],
)
def test_the_rate_comes_from_a_header(read_text, samples_of, noise, header, rate):
    recording = read_text(f"{header}\n{rows_of(noise)}")
    assert recording.groups[0].sample_rate == rate
    np.testing.assert_allclose(samples_of(recording), noise, atol=1e-6)


@pytest.mark.parametrize(
    "header",
    ["Sample rate: 25.6", "Sample rate: 25.600 Hz", "Baud rate: 9600", "fs: 1000\nfs: 2000", "dt: 0.1"],
)
def test_an_ambiguous_rate_in_a_header_is_asked_for(read_text, noise, header):
    with pytest.raises(MissingFactError, match="`sample_rate`"):
        read_text(f"{header}\n{rows_of(noise)}")


@pytest.mark.parametrize(
    ("header", "rpm"),
    [
        ("RPM: 1780", 1780),
        ("Speed: 29.5 Hz", 1770),
        ("Test at 1,480 rpm", 1480),
        ("Rated speed: 1800 rpm", None),
    ],
)
def test_the_speed_comes_from_a_header(read_text, noise, header, rpm):
    assert read_text(f"{header}\n{rows_of(noise)}", sample_rate=1000).machine.rpm == rpm


@pytest.mark.parametrize(("rate", "spelling"), [(25_600, ".4f"), (25_600, ".5f"), (800, ".3f"), (990, ".3f")])
def test_a_rounded_time_column_gives_the_rate(read_text, rate, spelling):
    samples = np.random.default_rng(0).standard_normal((4000, 1))
    text = timed([format(at / rate, spelling) for at in range(4000)], samples)
    assert read_text(text).groups[0].sample_rate == pytest.approx(rate, rel=5e-4)


def test_six_significant_digits_and_jitter_are_not_gaps(read_text):
    rng = np.random.default_rng(0)
    samples, times = rng.standard_normal((6000, 1)), 9.9 + np.arange(6000) / 25_600
    for spelled in ([f"{t:g}" for t in times], times + rng.uniform(-0.4, 0.4, 6000) / 25_600):
        assert read_text(timed(spelled, samples)).groups[0].sample_rate == pytest.approx(25_600, rel=1e-3)


@pytest.mark.parametrize("step", [0.1, 1, 200])
def test_a_time_column_in_no_stated_unit_is_not_taken_for_seconds(read_text, noise, step):
    text = timed(np.arange(600) * step, noise, "Time")
    with pytest.raises(MissingFactError, match="no stated unit"):
        read_text(text)
    assert read_text(text, sample_rate=10_000).groups[0].names == ("x",)


def test_a_trend_of_readings_is_not_taken_for_a_waveform(read_text, noise):
    with pytest.raises(MissingFactError, match="implausible"):
        read_text(timed(np.arange(600) * 60, noise))


def test_timestamps_cut_to_minutes_are_not_taken_for_seconds(read_text):
    stamps = [f"1/3/2024 13:{at // 6000:02}" for at in range(24_000)]
    samples = np.random.default_rng(0).standard_normal((24_000, 1))
    assert read_text(timed(stamps, samples, "Time")).groups[0].sample_rate == 100


@pytest.mark.parametrize(
    "kept",
    [
        np.r_[0:300, 301:601],
        np.r_[0:300, 5000:5300],
        np.r_[0:300, 0:300],
        np.flatnonzero(np.arange(1200) % 100 < 50),
        np.flatnonzero(np.random.default_rng(1).random(800) < 0.75),
    ],
)
def test_gaps_in_time_get_no_recording_even_with_a_rate(read_text, noise, kept):
    for facts in ({}, {"sample_rate": 2000}):
        with pytest.raises(InputError, match="gap"):
            read_text(timed(kept / 2000, noise), **facts)


def test_a_span_before_a_gap_can_be_used(read_text, noise):
    (group,) = read_text(timed(np.r_[0:300, 900:1200] / 2000, noise), end_s=0.15).groups
    assert (group.sample_rate, group.length) == (2000, 300)


def test_a_counter_may_wrap_but_not_skip(read_text, noise):
    assert read_text(timed(np.arange(600) % 256, noise, "packet"), sample_rate=1000).groups[0].names == ("x",)
    with pytest.raises(InputError, match="gap"):
        read_text(timed(np.r_[0:300, 320:620], noise, "Sample"), sample_rate=1000)


def test_newest_first_is_put_in_order(read_text, samples_of, noise):
    recording = read_text(timed(np.arange(600)[::-1] / 1000, noise))
    np.testing.assert_allclose(samples_of(recording)[:, 0], noise[::-1, 0], atol=1e-6)


@pytest.mark.parametrize("heading", ["Frequency (Hz),x", "freq,x", "order,x", "f,psd (g²/Hz)"])
def test_a_spectrum_is_refused_by_its_headings(read_text, noise, heading):
    with pytest.raises(InputError, match="spectrum"):
        read_text(heading + "\n" + rows_of(np.c_[np.arange(600) / 2, noise[:, 0]]), sample_rate=1000)


def test_other_columns_are_left_out_and_give_the_speed(read_text, noise):
    rows = "".join(f"{at / 1000},{x},{25 + y / 9},{1780 + z},inner,2\n" for at, (x, y, z) in enumerate(noise))
    recording = read_text("time,vib (g),temp,rpm,note,label\n" + rows)
    assert [group.names for group in recording.groups] == [("vib",)]
    assert recording.machine.rpm == pytest.approx(1780, abs=0.2)


@pytest.mark.parametrize(
    ("spell", "names"),
    [
        (lambda x: "0,1,2\n" + rows_of(x), ("ch1", "ch2", "ch3")),
        (
            lambda x: ",0,1,2\n" + "".join(f"{at},{rows_of([row])}" for at, row in enumerate(x)),
            ("ch1", "ch2", "ch3"),
        ),
        (lambda x: "# x,y,z\n" + rows_of(x, " "), ("x", "y", "z")),
        (lambda x: "  left   mid   right\n" + "".join(f"{a:9.4f}{b:9.4f}{c:9.4f}\n" for a, b, c in x), None),
        (
            lambda x: "a,b,c\n" + rows_of(x[:300]) + "\n,,\n# paused\na,b,c\n" + rows_of(x[300:]),
            ("a", "b", "c"),
        ),
        (lambda x: "x,y,z\n-,-,-\n" + rows_of(x) + "0.12,0.3", ("x", "y", "z")),
        (lambda x: "L (A),L (B),L (C)\n" + rows_of(x), ("L (A)", "L (B)", "L (C)")),
        (lambda x: rows_of(x.T), ("ch1", "ch2", "ch3")),
        (lambda x: rows_of(x).replace("-", "−").replace("\n", ",\n"), ("ch1", "ch2", "ch3")),
    ],
)
def test_untidy_tables_read_as_the_clean_one(read_text, samples_of, noise, spell, names):
    recording = read_text(spell(noise), sample_rate=1000)
    assert recording.groups[0].names == (names or ("left", "mid", "right"))
    np.testing.assert_allclose(samples_of(recording), noise, atol=1e-6)


def test_a_row_of_units_and_totals_under_timestamps(read_text, samples_of, noise):
    rows = "".join(f"{CLOCKS['timestamp'](at / 1000)},{x},{y}\n" for at, (x, y, _) in enumerate(noise))
    recording = read_text(f"when,x,y\n,[g],[g]\n{rows}Total,12.5,3.1\n")
    np.testing.assert_allclose(samples_of(recording), G * noise[:, :2], atol=1e-5)


@pytest.mark.parametrize(("group", "decimal"), [(",", "."), (".", ","), (" ", ",")])
@pytest.mark.parametrize("digits", [0, 2])
def test_grouped_thousands(read_text, samples_of, noise, group, decimal, digits):
    counts = (1000 * noise).round(digits)
    text = "".join(";".join(f"{value:,.{digits}f}" for value in row) + "\n" for row in counts)
    recording = read_text(text.translate({ord(","): group, ord("."): decimal}), sample_rate=1000)
    np.testing.assert_allclose(samples_of(recording), counts, atol=1e-3)


def test_one_comma_per_row_is_settled_by_the_header_or_refused(read_text):
    rows = "".join(f"{a},{b}\n" for a, b in np.random.default_rng(0).integers(400, 600, (200, 2)))
    assert read_text("x,y\n" + rows, sample_rate=1000).groups[0].names == ("x", "y")
    assert read_text("x\n" + rows, sample_rate=1000).groups[0].names == ("x",)
    with pytest.raises(InputError, match="decimal comma"):
        read_text(rows, sample_rate=1000)


@pytest.mark.parametrize(
    ("line", "bad", "message"),
    [
        (3, "0.1,OVER,0.3", "line 3, column 2: 'OVER' is not a number"),
        (400, "0.1,OVER,0.3", "line 400, column 2: 'OVER' is not a number"),
        (400, "0,1,0,2,0,3", "line 400 has more cells"),
        (400, "0.1,,0.3", "Channel y .* sample 399"),
        (2, "0.1,#DIV/0!,0.3", "Channel y .* sample 1 "),
    ],
)
def test_a_damaged_row_is_named_and_never_skipped(read_text, noise, line, bad, message):
    lines = ["x,y,z", *rows_of(noise).splitlines()]
    lines[line - 1] = bad
    with pytest.raises(InputError, match=message):
        read_text("\n".join(lines), sample_rate=1000)


def test_a_damaged_first_row_is_not_taken_for_a_header(read_text):
    rows = [f"10:15:00.{at:03},{at * 37 % 101},{at * 53 % 97}" for at in range(1, 300)]
    with pytest.raises(InputError, match="line 2, column 2"):
        read_text("\n".join(["time,x,y", "10:15:00.000,about 18,7", *rows]))


def test_a_file_of_several_chunks_keeps_its_order(read_text, samples_of):
    samples = np.random.default_rng(0).standard_normal((100_000, 3)).round(4)
    text = rows_of(samples[:70_000]) + "# second half\n" + rows_of(samples[70_000:])
    np.testing.assert_allclose(samples_of(read_text(text, sample_rate=1000)), samples, atol=1e-6)


@pytest.mark.parametrize("row", ["{t} s\t{x}\t{y}", "{t} s\t{x} g\t{y} g"])
def test_a_unit_typed_in_every_cell_keeps_the_headings(tmp_path, row):
    values = np.random.default_rng(0).normal(size=(3000, 2)).round(5)
    lines = [row.format(t=at / 5000, x=x, y=y) for at, (x, y) in enumerate(values)]
    (tmp_path / "typed.txt").write_text("\n".join(["Time\tX (g)\tY (g)", *lines]))
    (group,) = read(tmp_path / "typed.txt").groups
    assert (group.names, group.unit, group.sample_rate) == (("X", "Y"), "m/s²", 5000)
