import csv
import logging
import os
import socket
import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace

import pytest
import yaml
from support import tiny_config

from noisegraph import InputError, run_sweep
from noisegraph.sweep import energy

# The hook stops each use of the network before it happens, and notes it, since CodeCarbon swallows errors.
# As sitecustomize.py, it is in every process.
GUARD = """
import os, sys

def guard(event, arguments):
    lookup = event.startswith(("socket.getaddrinfo", "socket.gethostby", "socket.getnameinfo"))
    if lookup or event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        os.write(2, f"NETWORK {event}\\n".encode())
        raise OSError("no network")

sys.addaudithook(guard)
"""

COMMAND = """
import socket, sys, threading

with socket.create_server(("127.0.0.1", 0)) as own, socket.socket() as client:
    try:
        client.connect(own.getsockname())
    except OSError:
        pass

if sys.argv.pop() == "spawned":  # as in a notebook, whose threads rule out forking
    threading.Thread(target=threading.Event().wait, daemon=True).start()

from noisegraph.cli import main
main()
"""


@pytest.mark.parametrize("start", ["forked", "spawned"])
def test_energy_is_shared_among_the_cells_and_nothing_is_contacted(tmp_path, start):
    pytest.importorskip("codecarbon")
    (tmp_path / "sitecustomize.py").write_text(GUARD)
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(tiny_config(noise={"rate": {"sweep": [0.1, 0.2]}})))
    with socket.create_server(("127.0.0.1", 0)) as own:
        url = f"http://127.0.0.1:{own.getsockname()[1]}"
        (tmp_path / ".codecarbon.config").write_text(
            f"[codecarbon]\ncountry_iso_code = FRA\noutput_methods = api,csv\napi_endpoint = {url}\n"
            f"emissions_endpoint = {url}\nlive_output_file = live.csv\n"
        )
        done = subprocess.run(
            [sys.executable, "-c", COMMAND, "run", "--energy", "--workers", "1", start],
            cwd=tmp_path,
            env=os.environ | {"HOME": str(tmp_path), "PYTHONPATH": path},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("NETWORK") == 1  # the guard's own trial, on this test's socket
    files = list(tmp_path.rglob("*.csv"))
    assert [file.relative_to(tmp_path).parts[::2] for file in files] == [("results", "emissions.csv")] * 2
    rows = [row for file in files for row in csv.DictReader(file.read_text().splitlines())]
    assert [(row["runs"], row["country_iso_code"]) for row in rows] == [("2", "FRA")] * 2
    assert sum(float(row["share"]) for row in rows) == pytest.approx(1)
    for row in rows:
        assert float(row["emissions"]) > 0
        parts = sum(float(row[f"{part}_energy"]) for part in ("cpu", "gpu", "ram"))
        assert float(row["energy_consumed"]) == pytest.approx(parts)


def test_a_reading_is_scaled_to_the_whole_sweep_and_shared_by_time(tmp_path):
    pytest.importorskip("codecarbon")
    meter, cells = energy.Meter(), {tmp_path / "a": 1, tmp_path / "b": 3}
    for cell, seconds in cells.items():
        cell.mkdir()
        meter.charge(cell, seconds)
    reading = defaultdict(str, dict.fromkeys(energy._AMOUNTS, 6.0), duration=8.0, rate=1.0)
    meter._write(reading, seconds=10.0)
    rows = [next(csv.DictReader((cell / "emissions.csv").read_text().splitlines())) for cell in cells]
    assert [[float(row[key]) for key in ("duration", "energy_consumed", "measured")] for row in rows] == [
        pytest.approx([2.5, 1.875, 0.8]),
        pytest.approx([7.5, 5.625, 0.8]),
    ]


@pytest.mark.parametrize(
    ("settings", "country", "named"),
    [
        ({"COUNTRY_ISO_CODE": "FR"}, "FRA", "FRA"),
        ({"COUNTRY_ISO_CODE": "fra", "REGION": "bretagne"}, "FRA", "FRA"),
        ({"COUNTRY_ISO_CODE": "Atlantis"}, "", "world's average"),
        ({"COUNTRY_ISO_CODE": "USA", "REGION": "vermont"}, "USA", "vermont"),
        ({"CLOUD_PROVIDER": "aws", "CLOUD_REGION": "eu-west-3"}, "", "world's average"),
        ({"COUNTRY_ISO_CODE": "FRA", "FORCE_CARBON_INTENSITY_G_CO2E_KWH": "7"}, "FRA", "configured"),
    ],
)
def test_the_rate_that_is_named_is_the_one_applied(tmp_path, monkeypatch, caplog, settings, country, named):
    data = pytest.importorskip("codecarbon.input").DataSource()
    for name, value in settings.items():
        monkeypatch.setenv(f"CODECARBON_{name}", value)
    caplog.set_level(logging.INFO, "noisegraph")
    with energy.Meter() as meter:
        meter.charge(tmp_path, 1)
    (row,) = csv.DictReader((tmp_path / "emissions.csv").read_text().splitlines())
    rate = 1000 * float(row["emissions"]) / float(row["energy_consumed"])
    rates = {
        "FRA": data.get_global_energy_mix_data()["FRA"]["carbon_intensity"],
        "world's average": data.get_carbon_intensity_per_source_data()["world_average"],
        "vermont": data.get_country_emissions_data("usa")["vermont"]["emissions"] * 0.45359237,  # from lb/MWh
        "configured": 7,
    }
    assert (row["country_iso_code"], rate) == (country, pytest.approx(rates[named], rel=1e-3))
    assert f"at the {named} rate of {rate:.3g} g/kWh" in caplog.text
    assert ("no rate for 'Atlantis'" in caplog.text) == ("Atlantis" in settings.values())


def test_a_users_settings_cannot_switch_on_look_ups(tmp_path, monkeypatch):
    codecarbon = pytest.importorskip("codecarbon")
    monkeypatch.setattr(codecarbon.OfflineEmissionsTracker, "start", lambda self: None)
    for name in ("electricitymaps_api_token", "co2_signal_api_token", "use_national_grid_eso_api"):
        monkeypatch.setenv(f"CODECARBON_{name.upper()}", "true")
    tracker = energy._tracker.__wrapped__()
    assert not any([tracker._electricitymaps_api_token, tracker._use_national_grid_eso_api, tracker._output_handlers])


@pytest.mark.skipif(not energy.processor_name(), reason="needs a system that states the processor's name")
def test_codecarbon_gets_the_processors_name_without_the_slow_probe(monkeypatch):
    pytest.importorskip("codecarbon")
    import cpuinfo
    from codecarbon.core.util import detect_cpu_model

    probed = cpuinfo.get_cpu_info()["brand_raw"]
    monkeypatch.setattr(cpuinfo.cpuinfo, "get_cpu_info_json", lambda: pytest.fail("The probe ran."))
    detect_cpu_model.cache_clear()
    monkeypatch.setattr(cpuinfo, "get_cpu_info", cpuinfo.get_cpu_info)  # So that it is put back afterwards.
    energy._skip_processor_probe()
    assert detect_cpu_model() == probed


def refusing():
    raise RuntimeError("no counters")


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked process inherits the stand-in")
@pytest.mark.parametrize(
    ("tracker", "reason"),
    [(lambda: SimpleNamespace(flush=lambda: None, stop=lambda: None), "no reading"), (refusing, "no counters")],
)
def test_a_tracker_that_measures_nothing_is_reported_and_costs_no_run(tmp_path, monkeypatch, caplog, tracker, reason):
    pytest.importorskip("codecarbon")
    monkeypatch.setattr(energy, "can_fork", lambda: True)
    monkeypatch.setattr(energy, "_tracker", tracker)
    assert not run_sweep(tiny_config(num_runs=1), tmp_path, energy=True).failed
    assert "measured nothing" in caplog.text
    assert reason in caplog.text
    assert not list(tmp_path.rglob("*.csv"))


def test_energy_is_refused_without_the_extra_or_on_a_cluster(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="measures this machine"):
        run_sweep(tiny_config(), tmp_path, energy=True, scheduler="unused")
    monkeypatch.setitem(sys.modules, "codecarbon", None)
    with pytest.raises(InputError, match="pip install codecarbon"):
        run_sweep(tiny_config(), tmp_path, energy=True)
