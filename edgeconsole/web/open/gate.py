"""Letting an application in, and wording every reply as QingLong does."""

from collections.abc import Iterator
from typing import Annotated

import apsw
import bottle
import msgspec

from edgeconsole.authority.access import Caller
from edgeconsole.errors import BadInput, Conflict, Forbidden, Invalid, Refusal, Unauthenticated, Unavailable
from edgeconsole.store.database import Store, describe_failure
from edgeconsole.tasks.secrets import apps
from edgeconsole.web import replies
from edgeconsole.web.api_request import Services
from edgeconsole.web.dispatch import Checks
from edgeconsole.web.open import calls
from edgeconsole.web.open.calls import Call
from edgeconsole.web.replies import Reply
from edgeconsole.web.server.origins import Origins
from edgeconsole.web.statuses import status_of

_Key = Annotated[str, msgspec.Meta(max_length=128)]


class _TokenQuery(msgspec.Struct):
    client_id: _Key
    client_secret: _Key


class Gate:
    def __init__(self, services: Services, origins: Origins, checks: Checks) -> None:
        self._store, self._refusals = services.store, services.refusals
        self._origins, self._checks = origins, checks

    def answer(self) -> bottle.HTTPResponse:
        try:
            reply = Reply(200, self._serve())
        except Invalid as invalid:
            reply = _invalid(invalid)
        except Refusal as refusal:
            reply = _refused(refusal)
        except (apsw.Error, OSError) as error:
            reply = _refused(Unavailable("storage", f"storage failed: {describe_failure(error)}"))
        except Exception as error:
            replies.log_failure(error)
            reply = Reply(500, {"code": 500, "message": "the request failed; see the server's log"})
        body = reply.body if isinstance(reply.body, Iterator) else msgspec.json.encode(reply.body)
        return bottle.HTTPResponse(body, reply.status, reply.all_headers())

    def _serve(self) -> object:
        environ = bottle.request.environ
        method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        if self._checks.is_draining:
            raise Unavailable("server_draining", "the server is stopping; try again when it is back")
        # Origin is not checked: browser extensions send their own, and no page has a key by accident.
        self._origins.check_host(environ)
        if path != path.lower():
            raise BadInput("invalid_path", "Invalid path format: it must be in lower case")
        area, *words = path.removeprefix("/open/").removesuffix("/").split("/")
        if (method, area, words) == ("GET", "auth", ["token"]):
            return _token(self._store)
        app = _authenticate(self._store)
        # The handlers hold it to its rights. The role only gets it past the checks that are meant for users.
        caller = Caller(f"app:{app.name}", app.project, "admin", address=environ.get("REMOTE_ADDR"))
        try:
            with self._store.read() if method == "GET" else self._store.write():
                # Again, as it may have been revoked while this waited for the database.
                return _carry_out(area, Call(self._store, _authenticate(self._store), caller, method, words))
        except (Invalid, Refusal) as error:
            if isinstance(error, Forbidden) or (method != "GET" and not isinstance(error, Unavailable)):
                code = (
                    str(error.details.get("reason", error.code))
                    if isinstance(error, Refusal)
                    else "invalid_request"
                )
                self._refusals.record(caller, "app.call", f"{method} {path}"[:128], code)
            raise


def _token(store: Store) -> object:
    given = calls.query(_TokenQuery)
    issued = apps.issue_token(store, given.client_id, given.client_secret)
    if issued is None:
        return {"code": 400, "message": "client_id or client_secret is wrong; see `edgeconsole app list`"}
    token, expiration = issued
    return {"code": 200, "data": {"token": token, "token_type": "Bearer", "expiration": expiration}}


def _authenticate(store: Store) -> apps.App:
    scheme, _, token = bottle.request.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    app = apps.holder_of(store, token) if scheme == "Bearer" else None
    if app is None:
        message = "send `Authorization: Bearer TOKEN`, with a live token from GET /open/auth/token"
        raise Unauthenticated("authentication_required", message)
    return app


def _carry_out(area: str, call: Call) -> object:
    if area == "envs":
        from edgeconsole.web.open import envs

        return envs.handle(call)
    if area in ("crons", "logs"):
        from edgeconsole.web.open import crons

        return crons.handle(area, call)
    raise calls.forbidden(
        "an application may use only its variables (envs), and run tasks (crons) if allowed"
    )


def _refused(refusal: Refusal) -> Reply:
    if refusal.code == "duplicate":
        errors = [{"message": refusal.message, "type": "unique violation", "path": "value"}]
        return Reply(500, {"code": 400, "message": "Validation error", "errors": errors})
    status, message = status_of(refusal), refusal.message
    if refusal.code == "host_not_allowed":
        message = "give the tool the box's IP address, or start the server with --allow-host and this name"
    if isinstance(refusal, Forbidden):
        status = 401
    elif isinstance(refusal, Conflict):
        status = 400
    elif refusal.code == "unknown_id":
        status = 500
    return Reply(status, {"code": status, "message": message})


def _invalid(invalid: Invalid) -> Reply:
    source = "query" if bottle.request.method == "GET" else "body"
    field = {"plaintext": "value", "remark": "remarks"}.get(invalid.field, invalid.field)
    problem = {"source": source, "keys": [field], "message": f"{field} {invalid.problem}".strip()}
    body = {"statusCode": 400, "error": "Bad Request", "message": "Validation failed"}
    return Reply(400, body | {"validation": {source: problem}})
