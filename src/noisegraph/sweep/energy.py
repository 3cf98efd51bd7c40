"""What a sweep's runs used in energy, by CodeCarbon's offline tracker. It opens no connection."""

import csv
import importlib.util
import logging
import math
import pickle
import re
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, Self

from noisegraph.core.errors import InputError
from noisegraph.core.garbage import gc_frozen
from noisegraph.results.records import FORMAT, Failure
from noisegraph.results.store import EMISSIONS
from noisegraph.sweep.executors.process import WorkerProcess, can_fork

log = logging.getLogger(__name__)

_SHORTEST = 0.2  # Seconds. Stopped at once, the tracker takes no reading.
_AMOUNTS = ("duration", "emissions", "energy_consumed", "cpu_energy", "gpu_energy", "ram_energy")
_FACTS = (
    *("timestamp", "cpu_power", "gpu_power", "ram_power", "country_iso_code", "region"),
    *("cpu_model", "cpu_count", "gpu_model", "gpu_count", "pue", "codecarbon_version"),
)

# A user's .codecarbon.config or environment could otherwise switch on uploads and look-ups.
_OFFLINE: dict[str, Any] = {
    "emissions_endpoint": None,
    "electricitymaps_api_token": "",
    "use_national_grid_eso_api": False,
    "live_output_file": None,
}


class Meter:
    """Measures the whole machine during a `with` block, and then shares the total among the cells charged.

    The tracker has a process of its own. In this one, its slow start would keep workers waiting for their next runs,
    and its threads would stop them from being forked. Its mean power stands for the stretch before it has started.
    """

    def __init__(self) -> None:
        if importlib.util.find_spec("codecarbon") is None:
            raise InputError("Measuring energy needs CodeCarbon. Install it with: pip install codecarbon")
        self._seconds: dict[Path, float] = defaultdict(float)
        self._runs: Counter[Path] = Counter()

    def __enter__(self) -> Self:
        self._began = time.monotonic()
        self._child = WorkerProcess(can_fork())
        self._child.call(pickle.dumps(_start))
        return self

    def charge(self, cell: Path, seconds: float) -> None:
        """Count a run that has taken this long."""
        self._seconds[cell] += seconds
        self._runs[cell] += 1

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        seconds = time.monotonic() - self._began
        try:
            reading = self._reading(patient=error is None)
        finally:
            self._child.kill()
        if isinstance(reading, Failure):
            log.error("CodeCarbon measured nothing, so no %s is written. %s", EMISSIONS, reading.reason)
        elif self._runs and not (error and issubclass(error, OSError)):
            self._write(reading, seconds)

    def _reading(self, patient: bool) -> Mapping[str, Any] | Failure:
        answer = self._child.wait() if patient else self._child.answer()
        if isinstance(answer, bytes):
            self._child.call(pickle.dumps(_stop))
            answer = self._child.wait()
        return pickle.loads(answer) if isinstance(answer, bytes) else answer or Failure("It had not started yet.")

    def _write(self, reading: Mapping[str, Any], seconds: float) -> None:
        total, scale = sum(self._seconds.values()), seconds / reading["duration"]
        for cell, own in self._seconds.items():
            row = {"format": FORMAT, "runs": self._runs[cell], "share": own / total, "measured": min(1, 1 / scale)}
            row |= {name: reading[name] * scale * own / total for name in _AMOUNTS}
            row |= {name: reading[name] for name in _FACTS}
            with (cell / EMISSIONS).open("a", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([row.values()] if file.tell() else [row, row.values()])
        log.info(
            "This machine used about %.3g Wh, or %.3g g of CO₂-equivalent at the %s rate of %.3g g/kWh.",
            1000 * scale * reading["energy_consumed"],
            1000 * scale * reading["emissions"],
            reading["rate_of"],
            1000 * reading["rate"],
        )
        if unknown := reading["unknown_country"]:
            log.warning(
                "CodeCarbon has no rate for '%s'. Set CODECARBON_COUNTRY_ISO_CODE to a code such as FRA.", unknown
            )
        if scale > 2:
            log.warning("The sweep was too short for its energy to be measured well.")


def _start() -> Failure | None:
    try:
        with gc_frozen():
            _tracker().flush()  # This imports what a reading needs, so that the sweep's end does not wait for it.
    except Exception as error:
        return Failure(f"It cannot start: {error}")
    time.sleep(_SHORTEST)
    return None


def _stop() -> dict[str, Any] | Failure:
    # CodeCarbon swallows its own errors, and then gives None.
    if _tracker().stop() is None:
        return Failure("It gave no reading.")
    reading, (asked, country) = asdict(_tracker().final_emissions_data), _country()
    rate = reading["emissions"] / reading["energy_consumed"] if reading["energy_consumed"] else math.nan
    return reading | {"rate": rate, "rate_of": _name_of(rate, reading), "unknown_country": None if country else asked}


def _country() -> tuple[str, str | None]:
    """The country in the user's settings, and its three capitals if CodeCarbon, which takes no other form, knows it."""
    import pycountry
    from codecarbon.core.config import get_hierarchical_config
    from codecarbon.input import DataSource

    code = asked = get_hierarchical_config().get("country_iso_code", "").strip()
    known = DataSource().get_global_energy_mix_data()
    if asked and asked not in known:
        with suppress(LookupError):
            code = pycountry.countries.lookup(asked).alpha_3
    return asked, code if code in known else None


def _name_of(rate: float, reading: Mapping[str, Any]) -> str:
    """Whose rate was applied, in kg per kWh. CodeCarbon reports a place even where it has used a wider one's rate."""
    from codecarbon.input import DataSource

    data, country = DataSource(), reading["country_iso_code"]
    if _tracker().force_carbon_intensity_g_co2e_kwh is not None:
        return "configured"
    if math.isclose(1000 * rate, data.get_carbon_intensity_per_source_data()["world_average"]):
        return "world's average"
    if math.isclose(1000 * rate, data.get_global_energy_mix_data().get(country, {}).get("carbon_intensity", -1)):
        return country
    return reading["cloud_region"] or reading["region"] or country or "world's average"


@cache
def _tracker() -> Any:
    """This process's tracker, started."""
    from codecarbon import OfflineEmissionsTracker

    logging.getLogger("codecarbon").setLevel(logging.ERROR)  # It talks before it has read `log_level`.
    tracker = OfflineEmissionsTracker(
        country_iso_code=_country()[1],
        output_methods=[],
        output_handlers=[],
        tracking_mode="machine",
        allow_multiple_runs=True,
        log_level="error",
        **_OFFLINE,
    )
    with _naming_the_processor():
        tracker.start()
    return tracker


def _naming_the_processor() -> AbstractContextManager[Any]:
    """CodeCarbon asks py-cpuinfo for the name alone, but that also keeps a core busy for a second to time the clock."""
    from unittest.mock import patch

    name = _processor_name()
    return patch("cpuinfo.get_cpu_info", lambda: {"brand_raw": name}) if name else nullcontext()


def _processor_name() -> str | None:
    """As Linux states it. None on other systems, and for processors that have no name there."""
    facts = Path("/proc/cpuinfo")
    found = re.search(r"^model name\s*:(.+)", facts.read_text(), re.MULTILINE) if facts.exists() else None
    return found[1].strip() if found else None
