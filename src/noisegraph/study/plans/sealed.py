"""A plan as it is sealed: every default filled in, every sweep expanded, and free text replaced by digests."""

from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from noisegraph import stats
from noisegraph.params import BaseParams, Name

Role = Literal["scored", "diagnostic"]
Metric = Literal["accuracy", "f1", "precision", "recall", "roc_auc", "average_precision"]


class PlanBlock(BaseParams):
    """A block of a plan."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class AnalysisSettings(PlanBlock):
    level: float = Field(
        stats.LEVEL, ge=0.5, lt=1, examples=[0.95], description="The confidence level of every interval."
    )
    resamples: int = Field(stats.RESAMPLES, ge=100, le=1_000_000, description="Resamples of the bootstrap.")
    seed: int = Field(stats.SEED, ge=0, lt=2**32, description="The seed of the bootstrap.")
    metric: Metric | None = Field(None, description="By default accuracy, or ROC-AUC on two-class data.")
    baseline: Name = Field("standard", description="The method that a leaderboard compares the others with.")


class Limits(PlanBlock):
    minutes: float | None = Field(None, gt=0, examples=[30], description="Wall time from the first run's start.")
    retries: int = Field(2, ge=0, description="Further attempts at a run that was cut off from outside.")


def _placeholder(value: Any) -> Any:
    """YAML reads {seed} without quotes as a block with one empty key."""
    return next((f"{{{name}}}" for name in ("seed", "out", "python") if value == {name: None}), value)


Word = Annotated[str, BeforeValidator(_placeholder)]
Listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
"""A single item needs no brackets."""


class Command(PlanBlock):
    """Outside code that prints its own score."""

    args: Annotated[list[Word], Listed] = Field(
        min_length=1,
        examples=["[python, train.py, --seed, '{seed}']"],
        description="The program and its arguments, with {seed}, {out} and {python} filled in. No shell reads them.",
    )
    key: str = Field(pattern=r"^\S+$", examples=["test_accuracy"], description="The score is the line `key value`.")
    scale: float = Field(1, gt=0, description="Turns the value into percentage points: 100 for a fraction.")
    folder: str = Field(".", description="The working folder, relative to the plan.")
    env: dict[str, Word] = Field({}, description="Environment variables to add.")
    pin: Annotated[list[str], Listed] = Field([], description="Files or patterns, besides its source files.")
    unpin: Annotated[list[str], Listed] = Field([], description="Source files or patterns that may change.")
    parallel: bool = Field(False, description="Several runs may share the folder at once.")


class RunFilter(PlanBlock):
    """The run ids on which another cell scored below or above a value."""

    of: str
    below: float | None
    above: float | None


class SealedCell(PlanBlock):
    """An arm, or one combination of its sweeps. It has either a config or a command.

    Attributes:
        runs: Its run ids, or with `only` those from which they are picked.
        data: The key of its data among the plan's pins.
        labels: The key of its test labels among the plan's.
        plugins: The digests of its plug-ins and of the files that they read. Format 1 has them among the plan's pins.
        revisions: Those of the parts of noisegraph that it uses. In format 1, all are 1.
    """

    arm: str
    role: Role
    order: int
    runs: list[int]
    only: RunFilter | None = None
    metric: str
    config: dict[str, Any] | None = None
    data: str = ""
    labels: str = ""
    plugins: dict[str, str] = Field({})
    revisions: dict[str, int] = Field({})
    command: Command | None = None


class SealedClaim(PlanBlock):
    """A rule about a cell.

    Attributes:
        value: The published value as it was printed, the gate, or the margin.
        over: The cell that `cell` is said to beat.
        source_text: The digest of the text in which the claim's quotation was found.
    """

    id: str
    headline: bool
    rule: Literal["matches", "precision", "beats"]
    cell: str
    value: Decimal
    over: str | None = None
    source_text: str | None = None


class SealedPlan(PlanBlock):
    """What the plan hash covers.

    Attributes:
        deviations: Whether each is material.
        texts: The digest of each free text, by its place in the plan.
        labels: For each way of splitting the data, the digest of the test labels by run id.
        pins: What must stay the same while the study runs: code, files, data, libraries and hardware.
        meanings: For each Python file among the pins, the digest of its meaning by that of its bytes.
        git: The commit and dirty flag of noisegraph's source, if it is a checkout.
    """

    cells: dict[str, SealedCell]
    claims: list[SealedClaim]
    analysis: AnalysisSettings
    limits: Limits
    threads: int
    follows: list[str]
    deviations: list[bool]
    texts: dict[str, str]
    labels: dict[str, dict[int, str]]
    pins: dict[str, dict[str, str]]
    meanings: dict[str, str] = Field({})
    git: dict[str, Any] | None

    @property
    def ordered(self) -> dict[str, SealedCell]:
        """The cells as the plan lists them. Canonical JSON sorts them by name."""
        return dict(sorted(self.cells.items(), key=lambda item: item[1].order))
