import json
import pickle

import bearing_datasets
import numpy as np
import pytest
import yaml
from bearing_datasets.schema import FAULT_TYPES

from motorfm import InputError, read_manifest
from motorfm.cli import main
from motorfm.data_registry import public
from motorfm.data_registry.facts import parse_facts
from motorfm.data_registry.manifest import cases
from motorfm.data_registry.public_rows import dataset_rows, labels_of
from tests import stand_ins


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("datasets")
    for name in stand_ins.NAMES:
        stand_ins.build(name, root, seconds=0.1)
    return root


@pytest.fixture(autouse=True)
def root(built, monkeypatch):
    monkeypatch.setenv(stand_ins.ROOT_VARIABLE, str(built))
    return built


def rows(name, **facts):
    return {row.source: row for row in read_manifest(name, **facts)}


@pytest.mark.parametrize("name", stand_ins.NAMES)
def test_every_row_reads_cleanly_and_has_a_path_of_its_own(name):
    found = read_manifest(name)
    assert len({row.path for row in found}) == len(cases(found)) == len(found) > 0
    for row in pickle.loads(pickle.dumps(found)):
        recording = row.read()
        assert recording.warnings + recording.doubts == ()


def test_cwru_has_its_labels_speed_units_and_bearings():
    row = rows("cwru")["48k_DE_IR014_1"]
    assert row.labels == {"state": "faulty", "fault": "bearing", "location": "inner", "severity": "0.014in"}
    assert (row.facts["load"], row.columns["specimen"]) == ("1hp", "DE_IR014")
    recording = row.read()
    (group,) = recording.groups
    assert (group.names, group.sample_rate, group.unit) == (("DE", "FE"), 48_000, "m/s²")
    assert recording.machine.rpm == pytest.approx(1772, abs=5)
    assert [bearing.ball for bearing in recording.machine.bearings] == [4.7135, 3.9874]
    stored = bearing_datasets.open("cwru").signal("48k_DE_IR014_1/FE")
    np.testing.assert_allclose(group.read(0, group.length)[1], 9.80665 * stored, rtol=1e-5)


def test_picking_a_channel_picks_its_bearing():
    recording = rows("cwru", channel="FE")["48k_DE_IR014_1"].read()
    assert [bearing.name for bearing in recording.machine.bearings] == ["6203-2RS"]


def test_only_vibration_and_current_are_kept():
    load = rows("kaist_load")
    assert "0Nm_Normal_acoustic" not in load and "rpm_normal_0" not in rows("kaist_speed")
    assert load["0Nm_Normal_current_temperature"].read().groups[0].names == (
        "current_u",
        "current_v",
        "current_w",
    )
    assert load["2Nm_Unbalance_0583mg_vibration"].labels["severity"] == "583mg"
    (group,) = rows("nln_emp")["Electric_M2_100_stator_short_1_00"].read().groups
    assert (group.names, group.unit) == (("current_a", "current_b", "current_c"), "A")


def test_a_datasets_own_case_and_asset_do_not_join_its_rows():
    found = rows("sca")
    off, faulty = found["c3_test_DS_0000"], found["c3_test_DS_0001"]
    assert off.labels == {} and "rpm" not in off.facts
    assert (faulty.facts["asset"], faulty.facts["point"], faulty.facts["time"].day) == ("case 3", "DS", 2)
    assert faulty.columns["dataset_asset"] == "Pump" and "case" not in faulty.columns


def test_simultaneous_channels_at_different_rates_stay_one_recording(tmp_path):
    folder = stand_ins.definition("jnu", tmp_path, 0.1)
    (folder / "builder.py").write_text(
        "import numpy as np\n"
        "CHANNELS = {\n"
        "  'v': dict(sensor_location='motor', quantity='acceleration', unit='V', sensitivity='100 mV/g', "
        "fs=8000),\n"
        "  'i': dict(sensor_location='motor_supply', quantity='current', unit='mA', sensitivity='none', "
        "fs=2000)}\n"
        "def recordings(raw):\n"
        "  signals = dict(v=np.sin(np.arange(800.0)), i=1000 * np.sin(np.arange(200.0)))\n"
        "  yield dict(recording_id='r', native_label='n', fault_type='normal', fault_location='none',\n"
        "             signals=signals)\n"
    )
    bearing_datasets.build(folder, channels=["v", "i"], as_name="two_rates")
    (row,) = read_manifest("two_rates")
    found = [(g.sample_rate, g.unit, round(float(g.read(0, 200).max()))) for g in row.read().groups]
    assert found == [(8000, "m/s²", 98), (2000, "A", 1)]


def test_every_fault_type_of_the_schema_has_a_place_in_the_hierarchy():
    def words(kind):
        return " ".join(labels_of({"fault_type": kind, "fault_location": "motor_stator"}).values())

    assert {kind: words(kind) for kind in [*FAULT_TYPES, "outer+inner", "inner+unbalance"]} == {
        "normal": "healthy",
        "unknown": "",
        "inner": "faulty bearing inner",
        "outer": "faulty bearing outer",
        "rolling_element": "faulty bearing ball",
        "cage": "faulty bearing cage",
        "outer+inner": "faulty bearing inner+outer",
        "inner+unbalance": "faulty bearing+unbalance",
        "electrical": "faulty electrical stator",
        "other": "faulty other stator",
        **{
            kind: f"faulty {kind}"
            for kind in ("bearing", "gear", "shaft", "unbalance", "misalignment", "looseness")
        },
    }


def test_list_shows_every_dataset_with_its_licence(capsys):
    assert main(["data", "list", "--json"]) == 0
    listed = {entry["name"]: entry for entry in map(json.loads, capsys.readouterr().out.splitlines())}
    assert list(listed) == bearing_datasets.list_datasets()
    assert (listed["kaist_load"]["licence"], listed["kaist_load"]["pulled"]) == ("CC-BY-4.0", True)
    assert not listed["paderborn"]["pulled"]


def test_pull_builds_a_source_and_shows_its_terms(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(stand_ins.ROOT_VARIABLE, str(tmp_path / "empty"))
    with pytest.raises(InputError, match="motorfm data pull jnu"):
        read_manifest("jnu")
    assert main(["data", "pull", str(stand_ins.definition("jnu", tmp_path, 0.1))]) == 0
    assert "12 recordings" in capsys.readouterr().out
    assert len(read_manifest("jnu")) == 12
    assert public.terms("jnu").startswith(
        "unspecified (no license in the repository; cite the paper). Li, K."
    )


def test_a_source_that_fails_is_one_message(tmp_path, monkeypatch, capsys):
    folder = stand_ins.definition("jnu", tmp_path, 0.1)
    bearing_datasets.build(folder, tmp_path / "first")  # pins the files
    (folder / "raw" / "n600_2.csv").unlink()
    monkeypatch.setenv(stand_ins.ROOT_VARIABLE, str(tmp_path / "second"))
    assert main(["data", "pull", str(folder)]) == 2
    assert "could not be pulled" in capsys.readouterr().err


def test_an_unknown_name_gets_a_suggestion(capsys):
    assert main(["data", "pull", "KAIST_lode"]) == 2
    assert "Did you mean kaist_load?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "obstacle"), [("fstf", "sound only"), ("im_vacd", "1000 Hz"), ("unsw", "bsdtar")]
)
def test_list_and_pull_name_an_obstacle_before_any_download(monkeypatch, capsys, name, obstacle):
    monkeypatch.setattr("shutil.which", lambda program: None)
    monkeypatch.setattr(bearing_datasets, "build", lambda *given: pytest.fail("it was downloaded"))
    assert main(["data", "pull", name]) == 2
    assert obstacle in capsys.readouterr().err
    assert obstacle in public._describe(public._spec(name))["obstacle"]


def packaged_row(name, tmp_path, **stated):
    """One recording with the channels that the package declares for the set, and the given columns."""
    folder = stand_ins.definition("jnu", tmp_path, 0.1)
    described = yaml.safe_load((folder / "dataset.yaml").read_text())
    described["columns"] = dict.fromkeys(stated.keys() & {"supply_hz"}, "in hertz")
    (folder / "dataset.yaml").write_text(yaml.safe_dump(described))
    stated |= {"recording_id": "r", "native_label": "n", "fault_type": "normal", "fault_location": "none"}
    (folder / "builder.py").write_text(
        "import runpy, numpy as np\n"
        f"real = runpy.run_path({str(stand_ins.PACKAGED / name / 'builder.py')!r})\n"
        "CHANNELS = real['CHANNELS']\n"
        "def recordings(raw):\n"
        "  signals = {name: np.random.default_rng(0).normal(size=500) for name in CHANNELS}\n"
        "  models = {'bearing_model': real['BEARING_MODEL']} if 'BEARING_MODEL' in real else {}\n"
        f"  yield dict({stated!r}, signals=signals, **real.get('ORDERS', {{}}), **models)\n"
    )
    bearing_datasets.build(folder, tmp_path / "built")
    return lambda **facts: dataset_rows(tmp_path / "built" / "jnu", parse_facts(facts))[0].read()


def test_a_synchronous_speed_gives_the_poles_and_no_speed(tmp_path):
    machine = packaged_row("estogu", tmp_path, speed_rpm=2730.0, supply_hz=45.5)().machine
    assert (machine.rpm, machine.line_hz, machine.poles) == (None, 45.5, 2)


def test_the_peak_of_a_varying_speed_is_no_speed(tmp_path):
    machine = packaged_row("mcc5_thu_motor", tmp_path, speed_rpm=3000.0, speed_profile="varying")().machine
    assert (machine.rpm, len(machine.bearings)) == (None, 1)


def test_a_drives_current_vector_is_no_phase(tmp_path):
    (group,) = packaged_row("lenze_mb", tmp_path)().groups
    assert group.names == ("current_u", "current_v", "current_w")


@pytest.mark.parametrize(
    ("name", "bearings", "geared"),
    [
        ("laspi", 0, "vibration"),
        ("mcc5_thu_gearbox", 0, "gearbox_vibration_x"),
        ("phm09", 1, "2"),
        ("bjtu_bogie", 2, "CH14"),
    ],
)
def test_no_bearing_is_paired_with_another_shafts_speed(tmp_path, name, bearings, geared):
    read = packaged_row(name, tmp_path, speed_rpm=1470.0)
    assert (read().machine.rpm, len(read().machine.bearings)) == (1470, bearings)
    alone = read(channel=geared).machine
    assert (alone.rpm, alone.bearings) == (None, ())
