import base64
import re
from dataclasses import replace
from datetime import datetime, timedelta
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import motorfm
from motorfm.data_registry.simulators.vibration import example_recording
from motorfm.diagnosis.report import html as report
from motorfm.diagnosis.report.html import detailed, render_report
from motorfm.diagnosis.report.pages import number, percent
from motorfm.diagnosis.report.plots import extremes
from motorfm.diagnosis.trend import Trend

MARKUP = '<script>alert("$x^{$")</script>{{ 7 * 7 }}'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.addresses = [], "", []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "srcset", "href")]

    def handle_data(self, data):
        self.text += data

    def lettering(self):
        pictures = (base64.b64decode(a.partition(",")[2]) for a in self.addresses if "image/svg" in a)
        return " ".join(" ".join(ElementTree.fromstring(picture).itertext()) for picture in pictures)

    def in_order(self, *texts):
        return re.search(".*".join(map(re.escape, texts)), self.text, re.DOTALL) is not None


@pytest.fixture(scope="module")
def traced():
    return motorfm.load().diagnose(example_recording("outer"), traces=True)


@pytest.fixture(scope="module")
def plain(traced):
    return replace(traced, traces=[])


def test_the_verdict_and_next_step_come_before_plots_that_mark_the_defect(traced):
    page = Page(render_report([traced]))
    assert page.in_order(traced.verdict, traced.next_step, "Waveform", "Spectrum", "Envelope spectrum")
    assert "outer race" in page.lettering()
    assert traced.model_sha256[:12] in page.text
    assert "script" not in page.tags
    assert all(address.startswith(("data:", "#")) for address in page.addresses)


def test_names_and_labels_stay_text(traced):
    marked = replace(
        traced,
        **dict.fromkeys(("source", "asset", "point", "verdict", "model"), MARKUP),
        answer={MARKUP: MARKUP},
        warnings=[MARKUP, "not UTF-8: \udcff"],
        evidence=[replace(line, channel=MARKUP) for line in traced.evidence],
        traces=[replace(trace, channel=MARKUP, unit=MARKUP) for trace in traced.traces[:1]],
    )
    for diagnoses in ([marked], [marked, marked]):
        page = Page(render_report(diagnoses).encode().decode())
        assert "script" not in page.tags
        assert MARKUP in page.text and MARKUP in page.lettering()


def test_assets_and_their_recordings_are_listed_most_urgent_first(plain):
    rows = [("fan", "none"), ("pump", "watch"), ("mill", "plan_repair"), ("pump", "act_now")]
    diagnoses = [replace(plain, asset=asset, action=act, source=f"{asset}-{act}") for asset, act in rows]
    page = Page(render_report(diagnoses))
    assert page.in_order("3 of 4 recordings", "pump-act_now", "pump-watch", "mill-plan_repair", "fan-none")


def test_one_failing_motor_does_not_take_every_detail(plain):
    failing = [replace(plain, asset="pump", action="act_now", health=float(day)) for day in range(20)]
    assert detailed([*failing, replace(plain, asset="fan", action="watch")]) == [19, 20]


def test_a_baselines_history_without_an_asset_gets_one_detail(plain):
    assert detailed([replace(plain, health=float(day)) for day in range(20)]) == [19]


def test_three_phases_share_one_waveform_plot():
    angles = 2 * np.pi * (50 * np.arange(4000)[:, None] / 2000 - np.arange(3) / 3)
    amperes = np.sin(angles) * [10, 10, 7] + np.random.default_rng(0).normal(0, 0.02, angles.shape)
    recording = motorfm.Recording(amperes, 2000, quantity="current", channels="U1|V1|W1")
    page = Page(render_report([motorfm.load().diagnose(recording, traces=True)]))
    assert page.text.count("Waveform") == 1
    assert page.in_order("Waveform", "U1", "V1", "W1", "Spectrum")


def test_a_long_list_is_cut_at_its_least_urgent_and_says_so(plain, monkeypatch):
    monkeypatch.setattr(report, "LISTED_RECORDINGS", 20)
    calm = [replace(plain, action="none", source="calm.wav")] * 99
    page = Page(render_report([*calm, replace(plain, action="act_now", source="last.wav")]))
    assert page.in_order("last.wav", "calm.wav", "80 of the least urgent are not listed")


def test_a_trend_is_plotted_with_its_summary(plain):
    times = [datetime(2024, 3, 1) + timedelta(days=day) for day in range(30)]
    health = np.geomspace(0.3, 30, 30).tolist()
    trend = Trend("pump", "DE", times, health, [value > 1 for value in health], 50, (2, 9), "Rising fast.")
    page = Page(render_report([replace(plain, asset="pump", point="DE")], [trend]))
    assert page.in_order("Rising fast.", "Trend at DE")
    assert "2024" in page.lettering()


def test_no_recordings_make_a_report_that_says_so():
    assert "No recording was diagnosed" in render_report([])


def test_thinning_a_curve_keeps_a_peak_one_sample_wide():
    curve = np.zeros(100_003)
    curve[[17, 100_002]] = 5, -5
    kept = extremes(curve, 400)
    assert len(kept) <= 800 and {17, 100_002} <= set(kept)


def test_numbers_read_as_an_engineer_writes_them():
    assert [number(value) for value in (25600.4, 0.012345, float("nan"))] == ["25600", "0.0123", "–"]
    assert [percent(share) for share in (0.996, 0.29)] == ["99 %", "29 %"]
