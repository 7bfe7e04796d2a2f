"""The `signal` module without its enums, which would take a twentieth of a whole run to load."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal as signal
else:
    import _signal as signal  # noqa: F401
