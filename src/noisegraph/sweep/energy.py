"""What a sweep's runs used in energy, by CodeCarbon's offline tracker. It opens no connection."""

import csv
import importlib.util
import logging
import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, Self

from noisegraph.core.errors import InputError
from noisegraph.core.garbage import gc_frozen
from noisegraph.results.records import FORMAT, Failure
from noisegraph.results.store import EMISSIONS
from noisegraph.sweep.executors.process import WorkerProcess, can_fork, result_of

log = logging.getLogger(__name__)

_SHORTEST = 0.2  # Seconds. A tracker that is stopped sooner takes no reading.
# The columns of a reading that are shared among the cells, and those that are copied to each.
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
    """Measures the whole machine during a `with` block, and then shares the total among the cells by their run time.

    The tracker has a process of its own. In this one, its slow start would keep workers waiting for their next runs,
    and its threads would stop them from being forked. The time before it has started is counted at its mean power.
    """

    def __init__(self) -> None:
        if importlib.util.find_spec("codecarbon") is None:
            raise InputError("Measuring energy needs CodeCarbon. Install it with: pip install codecarbon")
        self._seconds: dict[Path, float] = defaultdict(float)
        self._runs: Counter[Path] = Counter()

    def __enter__(self) -> Self:
        self._began = time.monotonic()
        self._process = WorkerProcess(can_fork())
        self._process.submit(_start)
        return self

    def charge(self, cell: Path, seconds: float) -> None:
        """Count a run of the cell in this folder, which has taken this long."""
        self._seconds[cell] += seconds
        self._runs[cell] += 1

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        seconds = time.monotonic() - self._began
        try:
            reading = self._reading(wait_for_start=error is None)
        finally:
            self._process.kill()
        if isinstance(reading, Failure):
            log.error("CodeCarbon measured nothing, so no %s is written. %s", EMISSIONS, reading.reason)
        elif self._runs and not (error and issubclass(error, OSError)):
            self._write(reading, seconds)

    def _reading(self, wait_for_start: bool) -> Mapping[str, Any] | Failure:
        started = self._process.wait() if wait_for_start else self._process.poll()
        if not isinstance(started, bytes):
            return started or Failure("It had not started yet.")
        self._process.submit(_stop)
        return result_of(self._process.wait())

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


def _start() -> None:
    """Start measuring. This and the functions below run in the tracker's own process."""
    with gc_frozen():
        _skip_processor_probe()
        _tracker().flush()  # This imports what a reading needs, so that the sweep's end does not wait for it.
    time.sleep(_SHORTEST)


def _stop() -> dict[str, Any] | Failure:
    # CodeCarbon swallows its own errors, and then gives None.
    if _tracker().stop() is None:
        return Failure("It gave no reading.")
    reading, (asked, country) = asdict(_tracker().final_emissions_data), _country()
    rate = reading["emissions"] / reading["energy_consumed"] if reading["energy_consumed"] else math.nan
    return reading | {
        "rate": rate,
        "rate_of": _source_of_rate(rate, reading),
        "unknown_country": None if country else asked,
    }


def _country() -> tuple[str, str | None]:
    """The country as the user has set it, and the three-letter code that CodeCarbon needs, if it has a rate for it."""
    import pycountry
    from codecarbon.core.config import get_hierarchical_config
    from codecarbon.input import DataSource

    code = asked = get_hierarchical_config().get("country_iso_code", "").strip()
    known = DataSource().get_global_energy_mix_data()
    if asked and asked not in known:
        with suppress(LookupError):
            code = pycountry.countries.lookup(asked).alpha_3
    return asked, code if code in known else None


def _source_of_rate(rate: float, reading: Mapping[str, Any]) -> str:
    """The place whose rate, in kg per kWh, was applied. CodeCarbon names a region even if it used the country's."""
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
    tracker.start()
    return tracker


def _skip_processor_probe() -> None:
    """CodeCarbon asks py-cpuinfo only for the processor's name, but that call also keeps a core busy for a second."""
    import cpuinfo  # type: ignore[import-untyped]

    if name := processor_name():
        cpuinfo.get_cpu_info = lambda: {"brand_raw": name}


def processor_name() -> str | None:
    """The processor's name according to Linux, or None where it gives none and on other systems."""
    facts = Path("/proc/cpuinfo")
    found = re.search(r"^model name\s*:(.+)", facts.read_text(), re.MULTILINE) if facts.exists() else None
    return found[1].strip() if found else None
