"""The earlier names of what is now in api_request.py."""

from edgeconsole.web.api_request import ApiRequest, Services

Call = ApiRequest
__all__ = ["Call", "Services"]
