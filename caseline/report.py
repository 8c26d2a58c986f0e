"""What a step has to tell its user."""

from dataclasses import dataclass, field


@dataclass
class Report:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def state(self) -> str:
        return "in error" if self.errors else "valid with warnings" if self.warnings else "valid"

    def include(self, other: "Report", prefix: str = "") -> None:
        self.errors += [prefix + line for line in other.errors]
        self.warnings += [prefix + line for line in other.warnings]
        self.notices += [prefix + line for line in other.notices]
