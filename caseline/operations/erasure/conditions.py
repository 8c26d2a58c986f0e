"""Blanks the values in the recorded conditions of runs and exports, such as `customer=ann`, once no case has them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import msgspec
import polars as pl

from caseline.core.base import cells
from caseline.core.model.scope import Scope
from caseline.core.settings.conditions import ORDERINGS, Condition, as_texts
from caseline.datasets import filters, selections
from caseline.operations.erasure.finding import StoredCases
from caseline.store.ledger import Ledger, RunRecord
from caseline.store.root import Store

BLANK = "(erased)"


class Conditions:
    """Tells which conditions name a value that none of a dataset's remaining cases ever had."""

    def __init__(self, stored_cases: StoredCases) -> None:
        self._holdings = stored_cases
        self._blanked: dict[str, str] = {}

    def blanked(self, where: Sequence[str]) -> tuple[str, ...]:
        for text in where:
            if text not in self._blanked:
                self._blanked[text] = self._blank(text)
        return tuple(self._blanked[text] for text in where)

    def clear_store(self) -> None:
        dataset = self._holdings.dataset
        clear_ledger(dataset.project.store, dataset.key, self._scope)
        exported = selections.Exported(dataset.folder)
        for name in exported.saved():
            scope = self._scope(exported.scope(name))
            if any(text.endswith(BLANK) for text in scope.where):
                exported.replace_scope(name, scope)

    def _scope(self, scope: Scope) -> Scope:
        return msgspec.structs.replace(scope, where=self.blanked(scope.where))

    @cached_property
    def _rows(self) -> pl.DataFrame:
        return self._holdings.living_rows()

    def _blank(self, text: str) -> str:
        key, operator, value = Condition.parse(text)
        if operator in ORDERINGS or not value:
            return text
        if filters.meeting(self._holdings.snapshot, self._rows, as_texts({key: value})).height:
            return text
        return text.removesuffix(value) + BLANK


def without_values(scope: Scope) -> Scope:
    return msgspec.structs.replace(scope, where=tuple(f"{Condition.parse(text).key}={BLANK}" for text in scope.where))


def clear_ledger(store: Store, key: str, changed: Callable[[Scope], Scope]) -> None:
    """Give each of a dataset's runs the scope that `changed` makes of its own."""
    ledger, replacements = Ledger(store), {}
    opened = ledger.scan().filter(dataset=key, event="open").select("facts").collect()["facts"]
    for facts in opened:
        run = msgspec.json.decode(facts, type=RunRecord)
        if changed(run.scope) != run.scope:
            replacements[facts] = cells.dumps(msgspec.structs.replace(run, scope=changed(run.scope)))
    if replacements:
        ledger.rewrite(
            pl.col("facts").is_in(list(replacements)),
            lambda rows: rows.with_columns(pl.col("facts").replace(replacements)),
        )
    if len(opened):
        ledger.purge()
