"""The settings in `datasets/<key>.yaml`."""

import re
from itertools import chain, count
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Discriminator, Field, PositiveInt, Tag, model_validator

from caseline.core.settings.base import Names, Settings
from caseline.core.settings.grading import GraderName, Policy
from caseline.core.settings.platforms import Destination, PlatformSource
from caseline.core.settings.review import ReviewSettings
from caseline.core.settings.slices import FormatName, Slices
from caseline.core.settings.sources import (
    AssetSource,
    DeltaSource,
    GalileoSource,
    LibrarySource,
    SqlSource,
    TableSource,
    UploadSource,
)
from caseline.core.settings.split import NEAR_DUPLICATES, PARAPHRASES, SplitSettings, columns_among
from caseline.core.settings.traces import CoverageSettings, TraceSource

CheckName = Literal[
    "twin_leakage",
    "near_duplicate_leakage",
    "paraphrase_leakage",
    "group_leakage",
    "conflicting_labels",
    "unknown_labels",
    "duplicates",
    "label_balance",
    "test_size",
    "moved_cases",
    "held_out",
    "reviewer_agreement",
]
Severity = Literal["warn", "block", "off"]
Labels = Literal["boolean"] | tuple[str, ...]
NEEDS_MODEL = "needs a model, such as `embeddings: Xenova/all-MiniLM-L6-v2`."
SOURCE_KINDS = ("upload", "traces", "dataset", "galileo", "asset", "sql", "delta", "platform")


def _kind(source: Any) -> str | None:
    keys = source if isinstance(source, dict) else getattr(source, "__dict__", ())
    return next((f"<{kind}>" for kind in SOURCE_KINDS if kind in keys), None)


Source = Annotated[
    Annotated[UploadSource, Tag("<upload>")]
    | Annotated[TraceSource, Tag("<traces>")]
    | Annotated[LibrarySource, Tag("<dataset>")]
    | Annotated[GalileoSource, Tag("<galileo>")]
    | Annotated[AssetSource, Tag("<asset>")]
    | Annotated[SqlSource, Tag("<sql>")]
    | Annotated[DeltaSource, Tag("<delta>")]
    | Annotated[PlatformSource, Tag("<platform>")],
    Discriminator(_kind, custom_error_type="source_kind", custom_error_message="Unknown kind of source"),
]


def _as_identifier(name: str) -> str:
    """Schedules and assets are named so, which can make two names one."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


class DatasetSettings(Settings):
    """A dataset's file, `datasets/KEY.yaml`."""

    name: str | None = Field(None, min_length=1, max_length=255)
    """The name that people see, unique in the project. Default: the key."""
    description: str = ""
    """What the dataset is for."""
    tags: Annotated[tuple[str, ...], Names] = ()
    """Words to find it by."""
    purpose: Literal["test", "training"] | None = None
    """`test` for a ground-truth set; `training` for a set that must not overlap its `test_sets`."""
    test_sets: Annotated[tuple[str, ...], Names] = ()
    """The keys of the test sets that a training set is checked against."""
    labels: Labels | None = None
    """`boolean`, or the list of allowed answers."""
    renamed_labels: dict[str, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    """The present name of each label that sources may still give by an old one. `caseline label` writes it."""
    ordered: bool = False
    """The list of `labels` is a scale, so runs get a weighted kappa and a rank correlation. Numbers always are one."""
    grade: Annotated[tuple[GraderName, ...], Names] = ()
    """The grader, or several that must all pass. Default: the answers, and what else a case holds, decide."""
    answers: Literal["one", "any", "all"] = "one"
    """What a list in the answer column is: `one` value, answers of which `any` passes, or `all` that are needed."""
    tolerance: float = Field(0, ge=0, allow_inf_nan=False)
    """How far from the answer a number may be."""
    decimal_comma: bool = False
    """Numbers in answers and outputs are written as `1.234,5`."""
    ordered_calls: bool = False
    """The grader `tools` wants the expected calls in their order."""
    extra_calls: bool = False
    """The grader `tools` allows further calls beside the expected ones."""
    allow_code: bool = False
    """Accept assertions that run code or open files. Set it only if you trust all who can change cases."""
    sources: tuple[Source, ...] = ()
    """Where cases come from."""
    holdout: int | None = Field(None, ge=0, le=50)
    """The percentage of new cases to hold out. Once above 0 it is final."""
    holdout_by: Annotated[tuple[str, ...], Names] = ()
    """A new case takes the side of those with its value in a column, or of its `near_duplicates` or `paraphrases`."""
    group_sessions: bool = True
    """New cases from the traces of one session share a side and a set."""
    looks: PositiveInt | None = None
    """The most looks at the holdout that are allowed. Default: no limit."""
    split: SplitSettings = Field(default_factory=SplitSettings)
    """How the ready dev cases are split."""
    exports: Annotated[tuple[FormatName, ...], Names] = ("promptfoo", "deepeval", "inspect")
    """The formats that the pipeline keeps up to date."""
    destinations: tuple[Destination, ...] = ()
    """The datasets on other platforms that the pipeline keeps equal to a set."""
    slices: Slices = Field(default_factory=dict)
    """Named parts of the dataset, each a filter or a sample."""
    near_duplicates: bool | Annotated[float, Field(ge=0.5, le=1)] = Field(True, union_mode="left_to_right")
    """Search for near-duplicates: `true` for a similarity of 0.8, another similarity, or `false`."""
    embeddings: str | None = None
    """A sentence model in ONNX: a folder, or a model of the Hugging Face hub such as `Xenova/all-MiniLM-L6-v2`."""
    paraphrases: float = Field(0.95, ge=0.5, le=1)
    """The least cosine of two inputs' embeddings that makes them paraphrases."""
    review: ReviewSettings = Field(default_factory=ReviewSettings)
    """How many people label each queued case, and their guidelines."""
    coverage: CoverageSettings = Field(default_factory=CoverageSettings)
    """How recent traces are compared with the cases, and the scheduled check of that."""
    checks: dict[CheckName, Severity] = Field(default_factory=dict)
    """What a failed check does. Default: `warn`, and `block` for `held_out`."""

    @property
    def policy(self) -> Policy:
        """The policy before the dataset's answers have chosen its default grader. A snapshot has the whole one."""
        return Policy(
            grade=self.grade,
            answers=self.answers,
            tolerance=self.tolerance,
            allow_code=self.allow_code,
            decimal_comma=self.decimal_comma,
            ordered_calls=self.ordered_calls,
            extra_calls=self.extra_calls,
            default="answer",
            labels=("true", "false") if self.labels == "boolean" else self.labels or (),
        )

    @property
    def tables(self) -> list[TableSource]:
        return [source for source in self.sources if isinstance(source, TableSource)]

    @property
    def trace_sources(self) -> dict[str, TraceSource]:
        """The trace sources by name. One without a name has its store's, or `<store>_<place>` if that is taken."""
        sources = [source for source in self.sources if isinstance(source, TraceSource)]
        taken = {_as_identifier(source.name) for source in sources if source.name}
        named: dict[str, TraceSource] = {}
        for place, source in enumerate(sources, 1):
            store = source.traces.store
            candidates = chain([store], (f"{store}_{number}" for number in count(place)))
            name = source.name or next(candidate for candidate in candidates if candidate not in taken)
            taken.add(name)
            named[name] = source
        return named

    @property
    def upstream(self) -> list[str]:
        """The datasets that feed this one."""
        return [source.dataset for source in self.sources if isinstance(source, LibrarySource)]

    @property
    def assets(self) -> list[AssetSource]:
        """The sources that are Dagster assets."""
        return [source for source in self.sources if isinstance(source, AssetSource)]

    @property
    def may_wait(self) -> bool:
        """Whether cases are yet to come without anyone uploading them, so that too few of them are no error."""
        uploaded = (UploadSource, LibrarySource, GalileoSource)
        return not self.sources or not all(isinstance(source, uploaded) for source in self.sources)

    @property
    def similarity(self) -> float | None:
        """The least similarity of near-duplicates, or None if the search is off."""
        return 0.8 if self.near_duplicates is True else self.near_duplicates or None

    @property
    def group_columns(self) -> list[str]:
        """The columns that `group_by` names. Without a model, `paraphrases` can only be a column of that name."""
        searches = (NEAR_DUPLICATES, PARAPHRASES) if self.embeddings else (NEAR_DUPLICATES,)
        return [name for name in self.split.group_by if name not in searches]

    @property
    def keeps_sessions(self) -> bool:
        """Whether the `session` in the cases' metadata groups them without being named."""
        return self.group_sessions and bool(self.trace_sources)

    @property
    def severities(self) -> dict[CheckName, Severity]:
        """The checks that apply to the dataset."""
        chosen: dict[CheckName, Severity] = dict.fromkeys(get_args(CheckName), "warn")
        chosen["held_out"] = "block"
        chosen |= self.checks
        applies = {
            "held_out": bool(self.test_sets),
            "near_duplicate_leakage": self.similarity is not None,
            "paraphrase_leakage": bool(self.embeddings),
            "group_leakage": bool(columns_among(self.holdout_by)),
            "moved_cases": not self.split.stable,
            "reviewer_agreement": self.review.reviewers > 1 or "reviewer_agreement" in self.checks,
        }
        return {name: level for name, level in chosen.items() if level != "off" and applies.get(name, True)}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.ordered and not isinstance(self.labels, tuple):
            raise ValueError("`ordered` needs a list of `labels`, from one end of the scale to the other.")
        if self.test_sets and self.purpose != "training":
            raise ValueError("`test_sets` needs `purpose: training`.")
        for setting, groups in (("group_by", self.split.group_by), ("holdout_by", self.holdout_by)):
            if NEAR_DUPLICATES in groups and self.similarity is None:
                raise ValueError(f"`{setting}: near_duplicates` needs the search. Remove `near_duplicates: false`.")
        if PARAPHRASES in self.holdout_by and not self.embeddings:
            raise ValueError(f"`holdout_by: paraphrases` {NEEDS_MODEL}")
        for old, new in self.renamed_labels.items():
            if new in self.renamed_labels or (isinstance(self.labels, tuple) and old in self.labels):
                raise ValueError(f"`renamed_labels` has `{old}: {new}`, but an old name cannot be a present one too.")
        names = [source.name for source in self.sources if source.name]
        if len({_as_identifier(name) for name in names}) < len(names):
            raise ValueError("Two sources have the same `name`. Give each its own.")
        if self.coverage.schedule and not self.trace_sources:
            raise ValueError("A `schedule` under `coverage` needs a trace source.")
        if "none" in self.grade and len(self.grade) > 1:
            raise ValueError("`grade: none` stands alone.")
        if len({destination.name for destination in self.destinations}) < len(self.destinations):
            raise ValueError("`destinations` names one dataset twice. Give each set its own, or send `split: dev`.")
        if len(set(self.exports)) < len(self.exports):
            raise ValueError("`exports` names a format twice.")
        return self
