import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator

from edgeconsole.web import areas
from tests.contract.client import DOCUMENT, DOCUMENT_PATH, OPERATIONS
from tests.contract.tour import Tour
from tools import openapi


def test_the_document_is_current():
    is_current = DOCUMENT_PATH.read_text(encoding="utf-8") == openapi.render()

    assert is_current, "run: python tools/openapi.py"


def test_the_document_is_valid_and_has_every_route():
    OpenAPIV31SpecValidator(DOCUMENT).validate()

    assert sorted(OPERATIONS.values()) == sorted((route.method, route.path) for route in areas.all_routes())


def test_every_documented_success_really_happens_and_has_its_documented_shape(client):
    Tour(client).walk()

    documented = {
        (operation["operationId"], int(status))
        for methods in DOCUMENT["paths"].values()
        for operation in methods.values()
        for status, reply in operation["responses"].items()
        if "$ref" not in reply
    }
    assert documented - client.seen == set()


def test_a_reply_that_strays_from_the_document_is_noticed(client, monkeypatch):
    me = client.schema.raw_schema["components"]["schemas"]["Me"]
    monkeypatch.setitem(me["properties"], "user", {"type": "integer"})

    with pytest.raises(BaseExceptionGroup):
        Tour(client).do("getV3Me")
