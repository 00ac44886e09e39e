"""One line that says how far a fit has come."""

import sys
import time

# By default, a fit shows nothing until it has taken this many seconds.
PATIENCE = 2.0
BAR = 20


class ProgressLine:
    def __init__(self, is_asked_for: bool) -> None:
        self.first_time = time.monotonic() + (0.0 if is_asked_for else PATIENCE)
        self.width = 0

    @classmethod
    def of(cls, verbose: bool | None) -> "ProgressLine | None":
        """With no choice made, only a terminal or a notebook gets one."""
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        return cls(bool(verbose)) if verbose or (verbose is None and is_watched) else None

    def __call__(self, stage: str, done: float, objective: float) -> None:
        if time.monotonic() >= self.first_time:
            self.show(f"[{'=' * round(BAR * done):{BAR}}] {done:4.0%} {stage}, objective {objective:.3f}")

    def clear(self) -> None:
        if self.width:
            self.show("")
            print(end="\r", file=sys.stderr, flush=True)

    def show(self, line: str) -> None:
        self.width = max(self.width, len(line))
        print(f"\r{line:{self.width}}", end="", file=sys.stderr, flush=True)
