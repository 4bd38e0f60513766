"""What a fit raises."""

from bayes_fast.inference._result import Result


class ConvergenceError(RuntimeError):
    """A fit cannot be trusted. `estimate` is what it reached, or None if it could not start."""

    def __init__(self, message: str, estimate: Result | None = None) -> None:
        super().__init__(message)
        self.estimate = estimate
