"""The settings under which a verdict holds. A pass in one mode proves nothing about another."""

from dataclasses import dataclass

from toolprobe.dialects import DIALECTS
from toolprobe.errors import ToolprobeError, nearest

REASONING = ("least", "default", "low", "medium", "high")


@dataclass(frozen=True)
class Mode:
    dialect: str = "chat"
    stream: bool = False
    reasoning: str = "least"

    def __post_init__(self) -> None:
        for name, value, known in (
            ("dialect", self.dialect, DIALECTS),
            ("reasoning level", self.reasoning, REASONING),
        ):
            if value not in known:
                raise ToolprobeError(f"There is no {name} {value!r}.{nearest(value, known)}")

    def __str__(self) -> str:
        streamed = ", streamed" if self.stream else ""
        reasoning = f", {self.reasoning} reasoning" if self.reasoning != "least" else ""
        return f"{self.dialect}{streamed}{reasoning}"

    def arguments(self, usual_dialect: str) -> list[str]:
        """Returns the command-line options that choose this mode."""
        dialect = ["--dialect", self.dialect] if self.dialect != usual_dialect else []
        reasoning = ["--reasoning", self.reasoning] if self.reasoning != "least" else []
        stream = ["--stream"] if self.stream else []
        return [*dialect, *stream, *reasoning]
