"""What a step has to tell its user."""

from dataclasses import dataclass, field


@dataclass
class Report:
    """Errors stop the work, warnings are worth checking, and notices say what was done."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def state(self) -> str:
        if self.errors:
            return "in error"
        return "valid with warnings" if self.warnings else "valid"

    def include(self, other: "Report", prefix: str = "") -> None:
        """Add another report's lines. A line that is already here is not repeated."""
        self.errors = _joined(self.errors, other.errors, prefix)
        self.warnings = _joined(self.warnings, other.warnings, prefix)
        self.notices = _joined(self.notices, other.notices, prefix)


def _joined(lines: list[str], more: list[str], prefix: str) -> list[str]:
    return list(dict.fromkeys([*lines, *(prefix + line for line in more)]))
