"""A console for routers: scheduled commands and one-time order authorizations."""

__version__ = "0.2.0"
