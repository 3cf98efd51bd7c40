"""Check the record of a sealed noisegraph study. It needs Python's standard library alone.

    python3 verify.py [RECORD] [--head HASH]

RECORD is a folder or a zip file; by default, the folder of this script. Each line of its `events.jsonl` is
an event in canonical JSON, whose `hash` is the SHA-256 of the rest of it, including `prev`, the hash of the
event before. An event names artifacts by their SHA-256: `files` are evidence, and `texts` may be redacted.

It prints what it has established, and then what no record can show.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import math
import re
import sys
import zipfile
from datetime import datetime
from pathlib import Path
from typing import Any

FORMAT = 2  # Format 1 has no stopped attempts, and pins code by its bytes alone.
LOG, ARTIFACTS, VERDICT, SCRIPT = "events.jsonl", "artifacts", "verdict.json", "verify.py"
DIGEST = re.compile(r"[0-9a-f]{64}")
MALFORMED = (LookupError, TypeError, ValueError, AttributeError)
LIMITS = (
    "A record cannot show that it is the only one: copies of one seal can each be run, and where results vary from one "
    "attempt to the next, the best copy can be published. Only a replay or a repetition by others can expose that.",
    "A record that was rewritten, or cut short of its last notes, can be exposed only by a head that was kept "
    "elsewhere or by a replay. A head vouches for no event after it.",
    "A seal cannot prove that no one looked at results earlier, and times are those of the author's clock.",
)


class BrokenRecordError(Exception):
    """The record is not what it claims to be. The message names the first bad event or file."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise BrokenRecordError(problem)


def canonical(value: Any) -> bytes:
    """JSON with sorted keys and no spaces, so that equal values always have equal hashes."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Log:
    """The events so far and the state of the study after them. A run is a pair of a cell's name and a run id."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self.events: list[dict[str, Any]] = []
        self.artifacts: dict[str, tuple[str, int]] = {}  # digest: "files" or "texts", and the first event to name it
        self.redacted: dict[str, dict[str, Any]] = {}  # digest: the event that redacted it
        self.attempts: dict[tuple[str, int], int] = {}  # run: how often it was started
        self.cut_off: dict[tuple[str, int], int] = {}  # run: how many attempts count against the limit on retries
        self.running: set[tuple[str, int]] = set()
        self.settled: dict[tuple[str, int], dict[str, Any]] = {}  # run: the event that ended its last attempt
        self.deadline = math.inf  # the time cap, in seconds since the epoch
        self.capped = False
        self.verdict: dict[str, Any] | None = None

    @property
    def head(self) -> str:
        return self.events[-1]["hash"] if self.events else "0" * 64

    def read(self, digest: str, name: str = "") -> bytes:
        """The content of an artifact, or of the file `name`, after checking that it has this digest."""
        require(DIGEST.fullmatch(digest), f"{digest!r} is not a digest")
        name = name or f"{ARTIFACTS}/{digest}"
        require((self.root / name).is_file(), f"{name} is missing")
        content = (self.root / name).read_bytes()
        require(sha256(content) == digest, f"{name} does not match its digest")
        return content

    def is_planned(self, cell: str, run: int) -> bool:
        """Whether the plan asks for a run. A diagnostic cell may take only the runs that scored low, or high."""
        if run not in self.runs.get(cell, ()):
            return False
        if not (only := self.plan["cells"][cell]["only"]):
            return True
        score = self.settled.get((only["of"], run), {}).get("score")
        below, above = only["below"], only["above"]
        return score is not None and (below is None or score < below) and (above is None or score > above)

    def due(self) -> list[tuple[str, int]]:
        """The planned runs that have not yet ended for good."""
        runs = ((cell, run) for cell, ids in self.runs.items() for run in sorted(ids))
        return [run for run in runs if run not in self.settled and self.is_planned(*run)]

    def add(self, event: dict[str, Any]) -> None:
        """Take the next event, if it continues the chain and the plan allows it."""
        body = {key: value for key, value in event.items() if key != "hash"}
        require(sha256(canonical(body)) == event["hash"], "its content does not match its hash")
        require(event["n"] == len(self.events) + 1, f"the event in its place is number {event['n']}")
        require(event["prev"] == self.head, "it does not name the hash of the event before")
        kind, time = event["type"], datetime.fromisoformat(event["time"]).timestamp()
        require((kind == "seal") == (not self.events), "the seal must be the first event, and the only seal")
        require(kind in ("note", "redact") or not self.verdict, "only notes and redactions may follow the verdict")
        if kind == "seal":
            self.format = event["format"]
            require(self.format in (1, FORMAT), f"its format is {self.format}, and this verifier reads up to {FORMAT}")
            self.plan = json.loads(self.read(event["files"]["plan"]))
            self.runs = {name: set(cell["runs"]) for name, cell in self.plan["cells"].items()}
            require(event["texts"] == self.plan["texts"], "its texts are not those of the plan")
        elif kind == "start":
            self._start(event, time)
        elif kind == "end":
            self._end(event)
        elif kind == "cap":
            require(time >= self.deadline, "the time cap had not been reached")
            self.capped = True
        elif kind == "verdict":
            require(not self.running, "a run was started and never ended")
            require(self.capped or not self.due(), f"planned runs are missing, such as {self.due()[:1]}")
            self.verdict = event
        elif kind == "redact":
            for digest in event["digests"]:
                require(self.artifacts[digest][0] == "texts", "it redacts evidence, which no event may do")
                self.redacted[digest] = event
        else:
            require(kind in ("session", "note"), f"{kind!r} is no type of event")
        for role in ("files", "texts"):
            for digest in event.get(role, {}).values():
                require(self.artifacts.setdefault(digest, (role, event["n"]))[0] == role, "evidence is named as text")
        self.events.append(event)

    def _start(self, event: dict[str, Any], time: float) -> None:
        run = (event["cell"], event["run"])
        require(self.is_planned(*run), f"the plan has no run {run}")
        require(run not in self.settled and run not in self.running, f"run {run} is started again without cause")
        require(event["attempt"] == self.attempts.get(run, 0) + 1, "an attempt is left out")
        if not self.attempts and self.plan["limits"]["minutes"]:
            self.deadline = time + 60 * self.plan["limits"]["minutes"]
        require(time < self.deadline and not self.capped, "the run starts after the time cap")
        self.attempts[run] = event["attempt"]
        self.running.add(run)

    def _end(self, event: dict[str, Any]) -> None:
        run, status = (event["cell"], event["run"]), event["status"]
        require(run in self.running, f"run {run} ends without having started")
        ways = ("scored", "failed", "capped", "interrupted", *(["stopped"] if self.format > 1 else []))
        require(status in ways, f"{status!r} is no way for a run to end")
        require(math.isfinite(event["score"]) if status == "scored" else "score" not in event, "its score is invalid")
        self.running.remove(run)
        if status == "interrupted":
            self.cut_off[run] = self.cut_off.get(run, 0) + 1
        if status not in ("interrupted", "stopped") or self.cut_off.get(run, 0) > self.plan["limits"]["retries"]:
            self.settled[run] = event

    def abandoned(self) -> list[dict[str, Any]]:
        """The `end` events of attempts that do not count, because their run could be started again."""
        ends = (event for event in self.events if event["type"] == "end")
        return [end for end in ends if self.settled.get((end["cell"], end["run"])) is not end]


def locate(record: Path) -> Any:
    """The folder that holds the log, on disk or inside a zip file."""
    if not zipfile.is_zipfile(record):
        return record
    with zipfile.ZipFile(record) as archive:
        logs = [name for name in archive.namelist() if name.rpartition("/")[2] == LOG]
    require(len(logs) == 1, f"{record} holds {len(logs)} records, and should hold one")
    return zipfile.Path(record, logs[0][: -len(LOG)])


def check(root: Any, lines: list[bytes]) -> Log:
    """Add the events to a new log one by one, and then check every file that they name."""
    log = Log(root)
    require(lines, f"{LOG} is empty")
    for number, line in enumerate(lines, 1):
        try:
            event = json.loads(line)
            require(line == canonical(event) + b"\n", "it is not one line of canonical JSON")
            log.add(event)
        except BrokenRecordError as error:
            raise BrokenRecordError(f"{LOG}, event {number}: {error}") from None
        except MALFORMED as error:
            raise BrokenRecordError(f"{LOG}, event {number}: it is malformed ({type(error).__name__})") from None
    for digest in log.artifacts:
        if digest not in log.redacted:
            log.read(digest)
    log.read(log.events[0].get("script", ""), SCRIPT)
    if log.verdict:
        head = json.loads(log.read(log.verdict["digest"], VERDICT))["head"]
        require(head == log.verdict["prev"], f"{VERDICT} names another head than the event before it")
    return log


def verify(record: Path, head: str | None = None) -> tuple[Log, list[str]]:
    """Return the log of an intact record, and sentences on what was checked. Raise BrokenRecordError otherwise."""
    try:
        root = locate(record)
        require((root / LOG).is_file(), f"{LOG} is missing from {record}")
        log = check(root, (root / LOG).read_bytes().splitlines(keepends=True))
    except (zipfile.BadZipFile, *MALFORMED) as error:
        raise BrokenRecordError(f"{record} is malformed ({error!r})") from None
    count, kept = len(log.events), len(log.artifacts) - len(log.redacted)
    found = [f"The chain of {count:,} events is intact, and begins with the seal."]
    found.append(
        f"All {kept:,} artifacts match their digests." + f" Redacted: {len(log.redacted)}." * bool(log.redacted)
    )
    if log.verdict:
        which = "planned ones, until the time cap" if log.capped else "planned ones"
        found.append(f"The {len(log.attempts):,} runs in this record are exactly the {which}.")
        found.append(f"{VERDICT} is the one logged in event {log.verdict['n']}.")
    else:
        require(not (root / VERDICT).exists(), f"{VERDICT} is not logged: {LOG} ends at event {count}")
        found.append("The study is unfinished: it has no verdict yet.")
    if head is not None:
        numbers = [event["n"] for event in log.events if event["hash"] == head.lower()]
        require(numbers, f"no event in {LOG} has the hash {head}, so this is not the record that was published")
        found.append(f"The given head is event {numbers[0]}. Events that follow it: {count - numbers[0]}.")
    return log, found


def _cautions(log: Log) -> list[str]:
    """Sentences on what may weaken the verdict of an intact record. `noisegraph study verify` gives the details."""
    material = [1] * sum(map(bool, log.plan.get("deviations", [])))
    material += [event["n"] for event in log.events if event["type"] == "note" and event.get("material")]
    abandoned = [end["n"] for end in log.abandoned()]
    kinds = {"Material deviations": material, "Attempts that were stopped or cut off, and not counted": abandoned}
    return [
        f"{kind}: {len(events):,}, in the events {sorted(set(events))}." for kind, events in kinds.items() if events
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("record", nargs="?", type=Path, default=Path(__file__).parent)
    parser.add_argument("--head", help="a hash that was published earlier; some event must have it")
    arguments = parser.parse_args()
    try:
        log, found = verify(arguments.record, arguments.head)
    except BrokenRecordError as error:
        sys.exit(f"FAILED: {error}.")
    sys.stdout.write("\n".join([*found, *_cautions(log), *LIMITS, f"Head: {log.head}", ""]))


if __name__ == "__main__":
    main()
