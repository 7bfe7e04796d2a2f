"""Writes docs/openapi.json from the route table and the types that validate requests.

Run `python tools/openapi.py` after changing a route. A test fails until that is done.
"""

import json
import re
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec

from edgeconsole import __version__, validation
from edgeconsole.orders import evidence
from edgeconsole.tasks.definitions import commands
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.web import areas
from edgeconsole.web.api_request import IDEMPOTENCY_HEADER, LEASE_HEADER, PRESENCE_HEADER
from edgeconsole.web.routes import Route

TARGET = Path(__file__).resolve().parent.parent / "docs/openapi.json"
Json = dict[str, Any]

_REF = "#/components/schemas/{name}"
_CONFIGS = {
    commands.SCHEMA: commands.Config,
    trigger_specs.CRON_SCHEMA: trigger_specs.Cron,
    trigger_specs.EVENT_SCHEMA: trigger_specs.OnEvent,
    trigger_specs.AFTER_SCHEMA: trigger_specs.After,
}
_HEADERS = {
    PRESENCE_HEADER: "The ticket from the 428 reply, or the proof from its file.",
    LEASE_HEADER: "The lease from POST .../authoring.",
    IDEMPOTENCY_HEADER: "1 to 128 visible ASCII characters, new for each new request.",
    "Content-Digest": "sha-256=:BASE64: of the body, as in RFC 9530.",
    "Signature-Input": 'sig1=("@method" "@path" "content-digest");created=…;keyid="…";alg="hmac-sha256"',
}
_ERRORS = {
    400: "The query, a header or the body is malformed.",
    401: "The token, signature or proof is not accepted.",
    403: "The caller lacks the permission, or the request comes from another site's page.",
    404: "There is no such route or object.",
    409: "The request conflicts with the present state; read it again.",
    413: "The body is too large.",
    415: "The body is no PNG, JPEG or WebP image.",
    421: "The Host header is not one of this box's names.",
    422: "The request is well formed, but breaks a rule of orders or reuses an Idempotency-Key.",
    428: "A proof of presence or a lease is needed first.",
    431: "The headers are too large.",
    503: "The server is stopping or full, or its storage failed.",
    507: "There is no room for the screenshot.",
}
_SECURITY = {
    "token": {"type": "http", "scheme": "bearer", "description": "From `edgeconsole token create`."},
    "signature": {
        "type": "apiKey",
        "in": "header",
        "name": "Signature",
        "description": "An RFC 9421 hmac-sha256 signature under the key from `edgeconsole device add`.",
    },
}


class Error(msgspec.Struct):
    """`code` is for programs and `message` for people. Some codes come with further keys."""

    code: str
    message: str
    field: str | msgspec.UnsetType = msgspec.UNSET
    reason: str | msgspec.UnsetType = msgspec.UNSET


class Challenge(Error, rename="camel"):
    """The further keys come with the code local_presence_required."""

    authorization_id: validation.Uuid4 | msgspec.UnsetType = msgspec.UNSET
    request_digest: validation.Digest | msgspec.UnsetType = msgspec.UNSET
    expires_at_ms: int | msgspec.UnsetType = msgspec.UNSET
    expires_in_ms: int | msgspec.UnsetType = msgspec.UNSET
    proof_file_name: str | msgspec.UnsetType = msgspec.UNSET
    approval_code: str | msgspec.UnsetType = msgspec.UNSET
    ticket: str | msgspec.UnsetType = msgspec.UNSET


def document() -> Json:
    routes = sorted(areas.all_routes(), key=lambda route: (route.path, route.method))
    used = [shape for route in routes for shape in (route.body, *route.replies.values())]
    types = [*dict.fromkeys(shape for shape in used if _is_record(shape)), *_CONFIGS.values()]
    types += [Error, Challenge]
    references, schemas = msgspec.json.schema_components(types, ref_template=_REF, schema_hook=_anything)
    refer = dict(zip(types, references, strict=True))
    # The server checks a config in a second step, by its spec's schema. The CLI may store other schemas.
    configs = [refer[shape] | {"description": f"For {name}."} for name, shape in _CONFIGS.items()]
    schemas["Spec"]["properties"]["config"] = {"anyOf": [*configs, {"type": "object"}]}
    paths: dict[str, Json] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, refer)
    errors = {
        _error_name(status): _json_reply(meaning, refer[Challenge if status == 428 else Error])
        for status, meaning in _ERRORS.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "edgeconsole",
            "version": __version__,
            "description": "Tasks under /api/v3, orders under /api/v1, and /metrics. Replies may gain keys.",
        },
        "servers": [{"url": "http://127.0.0.1:5700"}],
        "paths": paths,
        "components": {
            "securitySchemes": _SECURITY,
            "responses": errors,
            "schemas": {name: _tidy(schemas[name]) for name in sorted(schemas)},
        },
    }


def render() -> str:
    return json.dumps(document(), indent=1, ensure_ascii=False) + "\n"


def _operation(route: Route, refer: dict[Any, Json]) -> Json:
    operation: Json = {
        "operationId": _operation_id(route),
        "tags": [route.handler.__module__.rpartition(".")[2].removesuffix("_routes")],
        "summary": route.summary,
        "security": [{"signature" if route.admit else "token": []}],
        "parameters": _parameters(route),
    }
    if route.permission:
        operation["description"] = f"Needs the permission {route.permission}."
    if route.body is not None:
        content: Json = {kind: {} for kind in evidence.MEDIA_TYPES.values()}
        operation["requestBody"] = {
            "description": f"At most {route.body_cap} bytes.",
            "required": not route.body_is_optional,
            "content": content
            if route.body is bytes
            else {"application/json": {"schema": refer[route.body]}},
        }
    replies = {status: _reply(status, shape, refer) for status, shape in route.replies.items()}
    errors = {
        status: {"$ref": f"#/components/responses/{_error_name(status)}"} for status in _errors_of(route)
    }
    operation["responses"] = {str(status): reply for status, reply in sorted((errors | replies).items())}
    return operation


def _operation_id(route: Route) -> str:
    """From the method and the path, which are public, and not from a function's name."""
    words = re.findall("[A-Za-z0-9]+", route.path.removeprefix("/api").replace("/projects/{projectId}", ""))
    return route.method.lower() + "".join(word[0].upper() + word[1:] for word in words)


def _parameters(route: Route) -> list[Json]:
    an_id = _tidy(msgspec.json.schema(validation.Id))
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": an_id}
        for name in re.findall("{(.*?)}", route.path)
    ]
    if route.query is not None:
        query = msgspec.json.schema(route.query)["$defs"][route.query.__name__]
        for name, schema in _tidy(query)["properties"].items():
            # A parameter that is None was left out: no spelling gives it that value.
            schema = schema["anyOf"][0] if "anyOf" in schema else schema
            parameters.append(
                {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            )
    for name, is_required in route.headers.items():
        if name != _SECURITY["signature"]["name"]:
            header = {"name": name, "in": "header", "required": is_required, "description": _HEADERS[name]}
            parameters.append(header | {"schema": {"type": "string"}})
    return parameters


def _errors_of(route: Route) -> list[int]:
    statuses = [400, 401, 403, 404, 413, 421, 431, 503]
    # The preview is a POST that changes nothing.
    if route.method != "GET" and (route.permission or route.headers):
        statuses.append(409)
    if IDEMPOTENCY_HEADER in route.headers or (route.method == "POST" and route.path.startswith("/api/v1/")):
        statuses.append(422)
    if route.permission and PRESENCE_HEADER in route.headers:
        statuses.append(428)
    if route.body is bytes:
        statuses += [415, 507]
    return statuses


def _reply(status: int, shape: Any, refer: dict[Any, Json]) -> Json:
    phrase = HTTPStatus(status).phrase
    if shape is None:
        return {"description": phrase}
    if isinstance(shape, list):
        return {"description": phrase, "content": {kind: {} for kind in shape}}
    return _json_reply(phrase, refer[shape])


def _json_reply(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _error_name(status: int) -> str:
    return f"Error{status}"


def _is_record(shape: object) -> bool:
    return isinstance(shape, type) and issubclass(shape, msgspec.Struct)


def _anything(shape: type) -> Json:
    if shape is not object:
        raise NotImplementedError
    return {"description": "Any value."}


def _tidy(schema: Any) -> Any:
    """Take out what is true only in Python: the guard for `$`, and empty defaults that mean "left out"."""
    if isinstance(schema, list):
        return [_tidy(item) for item in schema]
    if isinstance(schema, str):
        return schema.removesuffix("(?!\\n)")
    if isinstance(schema, dict):
        return {key: _tidy(value) for key, value in schema.items() if key != "default" or value}
    return schema


if __name__ == "__main__":
    TARGET.write_text(render(), encoding="utf-8")
