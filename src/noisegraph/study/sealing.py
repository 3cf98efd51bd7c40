"""Sealing a plan: fix everything that a result depends on, and train nothing."""

import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from noisegraph.config import Spec
from noisegraph.core.errors import InputError
from noisegraph.core.files import PathLike, user_path
from noisegraph.core.scores import headline_metric
from noisegraph.datasets import Dataset
from noisegraph.reports.tables import counted
from noisegraph.results.records import digest, result_settings
from noisegraph.runs.arguments import output_folder
from noisegraph.runs.identity import generator
from noisegraph.study import verifier
from noisegraph.study.execution.preparing import map_texts, test_set_of
from noisegraph.study.pinning import command_files, pins, plan_location
from noisegraph.study.plans import expansion
from noisegraph.study.plans.sealed import Command, SealedCell, SealedPlan
from noisegraph.study.plans.written import LoadedPlan, read_plan
from noisegraph.study.record import evidence
from noisegraph.study.record.privacy import portable, without_home
from noisegraph.study.record.writing import RecordWriter
from noisegraph.sweep.executors.jobs import dataset_for
from noisegraph.sweep.preparing import warn_about

log = logging.getLogger(__name__)

# A study says itself which runs to do, always trains them, and keeps no model.
_FIXED_OPTIONS: dict[str, Any] = {"num_runs": 1, "force": False, "eval_only": False, "save_checkpoint": False}


@dataclass(frozen=True)
class Seal:
    """What an author publishes before running.

    Attributes:
        runs: Without those of diagnostic arms that are picked by a rule.
    """

    plan_hash: str
    head: str
    runs: int


def seal(plan: Mapping[str, Any] | PathLike, record: PathLike) -> Seal:
    """Start a record in a new folder, from a plan given as a YAML file or a dict."""
    target = output_folder(record).resolve()
    if target.exists() and any(target.iterdir()):
        raise InputError(f"{record} already exists, and a record is never replaced. Choose a new folder.")
    written = read_plan(plan)
    # A folder that exists may be a mount point or a shell's working folder, so it is filled and not replaced.
    draft = (target if target.exists() else target.parent) / f".{target.name}.{os.urandom(4).hex()}.part"
    try:
        writer = RecordWriter(verifier.Log(draft))
        sealed = _sealed(written, writer)
        script = Path(verifier.__file__).read_bytes()
        labels = dict.fromkeys(artifact for by_run in sealed.labels.values() for artifact in by_run.values())
        files = {f"labels {number}": artifact for number, artifact in enumerate(labels, 1)}
        files["plan"] = writer.put(verifier.canonical(sealed.model_dump(mode="json")))
        (draft / verifier.SCRIPT).write_bytes(script)
        writer.append("seal", format=verifier.FORMAT, script=verifier.sha256(script), files=files, texts=sealed.texts)
        target.mkdir(exist_ok=True)
        for name in (verifier.ARTIFACTS, verifier.SCRIPT, verifier.LOG):  # The log comes last: it makes the record.
            (draft / name).replace(target / name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    plan_location.remember(writer.log, written.base, written.document.source)
    return Seal(files["plan"], writer.log.head, len(writer.log.due()))


def _sealed(written: LoadedPlan, writer: RecordWriter) -> SealedPlan:
    plan = written.plan
    drafts, claims = expansion.expand(written)
    warn_about([draft.spec for draft in drafts if draft.spec])
    pinner = _CellSealer(written, writer)
    cells = {draft.name: pinner.cell(draft, order) for order, draft in enumerate(drafts)}
    return SealedPlan(
        cells=cells,
        claims=claims,
        analysis=plan.analysis,
        limits=plan.limits,
        threads=plan.threads,
        follows=plan.follows,
        deviations=[deviation.material for deviation in plan.deviations],
        texts=writer.put_texts({place: without_home(text) for place, text in plan.texts().items()}),
        labels=pinner.labels,
        pins=pins.environment() | {"files": pins.digests(pinner.files), "data": pinner.data},
        meanings=pins.meanings([*pins.own_code().values(), *pinner.files.values()]),
        git=pins.git_state(pins.PACKAGE, untracked=True),
    )


@dataclass
class _CellSealer:
    """Collects the digests of what the cells use, and stores their test labels."""

    written: LoadedPlan
    writer: RecordWriter
    files: dict[str, Path] = field(default_factory=dict)
    data: dict[str, str] = field(default_factory=dict)
    labels: dict[str, dict[int, str]] = field(default_factory=dict)
    _datasets: dict[str, Dataset] = field(default_factory=dict)
    _splits: dict[str, str] = field(default_factory=dict)

    def cell(self, draft: expansion.PlannedCell, order: int) -> SealedCell:
        arm = draft.arm
        shared: dict[str, Any] = {"arm": arm.name, "role": arm.role, "runs": draft.runs, "only": draft.only}
        if arm.command:
            return SealedCell(
                **shared, order=order, metric=arm.command.key, command=self._command(arm.name, arm.command)
            )
        assert draft.spec
        return SealedCell(**shared, order=order, **self._training(draft.spec, draft.runs))

    def _training(self, spec: Spec, runs: Sequence[int]) -> dict[str, Any]:
        base, config = self.written.base, spec.config | _FIXED_OPTIONS
        if spec.dataset.root:
            config["dataset"] = config["dataset"] | {"root": str(user_path(spec.dataset.root).resolve())}
        config = map_texts(config, lambda text: portable(text, base) if Path(text).is_absolute() else text)
        if (data := _data_key(spec)) not in self._datasets:
            self._datasets[data] = dataset_for(spec)
        dataset = self._datasets[data]
        self.data[data] = dataset.digest
        self.files |= pins.located(config["plugins"], base)

        metric = self.written.plan.analysis.metric or headline_metric(dataset.num_classes)
        if metric in evidence.RANKING_METRICS and dataset.num_classes != 2:
            raise InputError(
                f"analysis.metric is {metric}, which a study offers for two classes, but {spec.dataset.name} "
                f"has {dataset.num_classes}. Choose accuracy, f1, precision or recall."
            )
        labels = f"{data}, seed {spec.options.seed}"
        known = self.labels.setdefault(labels, {})
        known |= {run: self._test_labels(dataset, spec, run) for run in runs if run not in known}
        used = {key: value for key, value in generator(spec, dataset.digest).items() if key in ("plugins", "revisions")}
        return {"config": config, "data": data, "labels": labels, "metric": metric, **used}

    def _test_labels(self, dataset: Dataset, spec: Spec, run: int) -> str:
        nodes, labels, classes = test_set_of(dataset, spec, run)
        if (key := dataset.digest + verifier.sha256(nodes.tobytes())) not in self._splits:
            test = {"nodes": nodes.tolist(), "labels": labels.tolist(), "classes": classes}
            self._splits[key] = self.writer.put(evidence.pack(test))
        return self._splits[key]

    def _command(self, arm: str, command: Command) -> Command:
        base = self.written.base
        folder = (base / user_path(command.folder)).resolve()
        if not folder.is_dir():
            raise InputError(f"The arm '{arm}' runs in {folder}, which is not a folder. Correct command.folder.")
        program, search = command.args[0], command.env.get("PATH")
        if program != "{python}" and not shutil.which(folder / program if os.sep in program else program, path=search):
            raise InputError(
                f"The arm '{arm}' runs '{program}', which is not a program. No shell reads command.args, "
                "so list each word apart, as in [python, train.py, --seed, '{seed}']."
            )
        names = sorted(portable(str(path), base) for path in command_files.of_command(arm, command, folder))
        self.files |= pins.located(names, base)
        log.info("The arm '%s' pins %s.", arm, counted(len(names), "file"))
        own = map_texts(command.model_dump(include={"args", "env", "unpin"}), lambda text: portable(text, base))
        return command.model_copy(update=own | {"folder": portable(str(folder), base), "pin": names})


def _data_key(spec: Spec) -> str:
    """The dataset's name, with a digest of the settings that shape it and of the content of a user's files."""
    name, settings = spec.dataset.name, result_settings(spec.config)
    own = {key: value for key, value in settings.items() if key.startswith(("dataset.", f"{name}_params."))}
    return f"{name} ({digest([own, spec.content] if spec.content else own)[:8]})"
