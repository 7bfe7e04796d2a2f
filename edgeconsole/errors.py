"""The one error that is meant for people: HTTP sends it as JSON, the CLI prints its message."""


class Refusal(Exception):
    """A request that was not carried out. The message names the cause and the fix."""

    def __init__(self, status: int, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.details = details


class Invalid(Exception):
    """A field with a bad value. Each route gives it the error code that its contract names."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field} {problem}" if field else problem)
        self.field = field
        self.problem = problem

    def within(self, parent: str) -> "Invalid":
        return Invalid(f"{parent}.{self.field}" if self.field else parent, self.problem)
