"""Settings that name a part of a dataset."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, PositiveInt, model_validator

from caseline.core.base.errors import SettingsError
from caseline.core.settings import conditions
from caseline.core.settings.base import Names, Settings

FormatName = Literal["promptfoo", "deepeval", "inspect", "parquet", "csv", "openai", "full", "risicare"]
_BELONG_IN_WHERE = ("label", "class", "failure_class", "source", "state", "metadata")
_Scalar = str | float | bool | None


def _conditions(given: Any) -> tuple[str, ...]:
    try:
        return conditions.as_texts(given)
    except SettingsError as error:
        raise ValueError(str(error)) from None


class SliceSettings(Settings):
    """A filter, a sample, or a sample of what passes a filter."""

    where: Annotated[
        tuple[str, ...],
        BeforeValidator(_conditions, json_schema_input_type=str | list[str] | dict[str, _Scalar | list[_Scalar]]),
    ] = ()
    """Keys with their values, as in `{language: [de, fr]}`, or conditions, as in `[label!=spam, level>=3]`."""
    text: str | None = None
    """Only cases that hold this text, in any letter case."""
    ids: Annotated[tuple[str, ...], Names] = ()
    """Only the cases with these ids."""
    sample: PositiveInt | None = None
    """Take this many ready dev cases. They stay the same as the dataset grows."""
    stratify: str | None = None
    """Give the sample the dataset's mix of `label`, `failure_class`, `source` or a column."""
    as_of: PositiveInt | None = None
    """Draw the sample from the cases of this version. Default: from the earliest loads that have enough."""
    seed: int = 0
    """Another number draws another sample."""
    exports: Annotated[tuple[FormatName, ...], Names] = ()
    """The formats in which the pipeline keeps the slice's ready dev cases up to date."""

    @property
    def definition(self) -> dict[str, Any]:
        """The settings that decide which cases are in it."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"exports"})

    @property
    def goes_by_runs(self) -> bool:
        """Whether a new run may change which cases are in it."""
        keys = {self.stratify, *(conditions.Condition.parse(text).key for text in self.where)}
        return bool(keys & {"state", "case.state"})

    @model_validator(mode="before")
    @classmethod
    def _check_places(cls, given: Any) -> Any:
        for key in _BELONG_IN_WHERE:
            if isinstance(given, dict) and key in given:
                raise ValueError(f"`{key}` is no setting. Write a filter like `where: {{label: spam, language: de}}`.")
        return given

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not (self.where or self.text or self.ids or self.sample):
            raise ValueError("A slice needs `where`, `text`, `ids` or `sample`.")
        if not self.sample and (self.stratify or self.as_of or self.seed):
            raise ValueError("`stratify`, `as_of` and `seed` need `sample`.")
        if len(set(self.exports)) < len(self.exports):
            raise ValueError("`exports` names a format twice.")
        return self


def _check_names(slices: dict[str, SliceSettings]) -> dict[str, SliceSettings]:
    """A name becomes a folder's, and with `_` for `-` a Dagster op's, in which `__` parts one name from the next."""
    seen: dict[str, str] = {}
    for name in slices:
        if len(name) > 63 or not re.fullmatch(r"[A-Za-z0-9]+([_-][A-Za-z0-9]+)*", name):
            raise ValueError(f"`{name}` cannot name a slice. Use up to 63 letters and digits, with - or _ between.")
        other = seen.setdefault(name.lower().replace("-", "_"), name)
        if other != name:
            raise ValueError(f"The names `{other}` and `{name}` are too much alike. Change one.")
    return slices


Slices = Annotated[dict[str, SliceSettings], AfterValidator(_check_names)]
