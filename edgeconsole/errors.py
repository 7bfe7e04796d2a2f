"""The errors that are meant for people: HTTP sends them as JSON, the CLI prints their message."""


class Refusal(Exception):
    """A request that was not carried out. The message names the cause and the fix."""

    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details


class BadInput(Refusal):
    """The request is malformed, or past a limit."""


class Unacceptable(Refusal):
    """The request is well formed, but breaks a rule."""


class Unauthenticated(Refusal):
    """The token, key or proof is missing, wrong or no longer good."""


class Forbidden(Refusal):
    """The caller is known, and may not do this."""


class ProofRequired(Refusal):
    """The request may go ahead once it carries an approval or a lease."""


class NotFound(Refusal):
    """What the request names does not exist."""


class Conflict(Refusal):
    """The request does not fit what is stored now."""


class Unavailable(Refusal):
    """The box cannot do it now, through no fault of the request."""


class Invalid(Exception):
    """A field with a bad value. Each route gives it the error code that its contract names.

    As on a Refusal, `details` are a `reason` and its values, from which the page words the problem.
    """

    def __init__(self, field: str, problem: str, **details: object) -> None:
        super().__init__(f"{field} {problem}" if field else problem)
        self.field = field
        self.problem = problem
        self.details = details

    def within(self, parent: str) -> "Invalid":
        return Invalid(f"{parent}.{self.field}" if self.field else parent, self.problem, **self.details)
