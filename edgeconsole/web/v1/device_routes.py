"""The signed routes that devices pull their work from."""

from edgeconsole.orders import delivery, inputs, proposals, work
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import MAX_BODY_BYTES, MAX_UPLOAD_BYTES, Reply, Routes
from edgeconsole.web.v1 import signatures

IDLE_SECONDS = 300

ROUTES = Routes(
    "/api/v1/device",
    permission=None,
    admit=signatures.admit,
    headers={"Content-Digest": True, "Signature-Input": True, "Signature": True},
    body_cap=16 * 1024,
    bad_body="invalid_request",
    bad_id="not_found",
)
_NO_BODY = {"body": inputs.Nothing, "body_is_optional": True}


@ROUTES.add(
    "POST", "/claims", "Get the next work", replies={200: work.Work, 201: work.Work, 204: None}, **_NO_BODY
)
def claim(request: ApiRequest) -> Reply:
    claimed = work.claim(request.store, request.peer)
    if claimed is None:
        return Reply(204, headers={"Retry-After": str(IDLE_SECONDS)})
    found, is_new = claimed
    return Reply(201 if is_new else 200, found)


@ROUTES.add(
    "POST",
    "/executions/{executionId}/heartbeat",
    "Keep an execution alive, and learn what to do",
    replies={200: work.Work},
    **_NO_BODY,
)
def heartbeat(request: ApiRequest, execution_id: str) -> work.Work:
    return work.heartbeat(request.store, request.peer, execution_id)


@ROUTES.add(
    "POST",
    "/executions/{executionId}/evidence",
    "Upload a screenshot",
    replies={200: proposals.Uploaded},
    body=bytes,
    body_cap=MAX_UPLOAD_BYTES,
)
def upload(request: ApiRequest, execution_id: str) -> proposals.Uploaded:
    return proposals.upload(request.store, request.peer, execution_id, request.content)


@ROUTES.add(
    "POST",
    "/executions/{executionId}/candidates",
    "Send the candidates for review",
    replies={200: proposals.Proposed},
    body=inputs.Batch,
    body_cap=MAX_BODY_BYTES,
)
def propose(request: ApiRequest, execution_id: str) -> proposals.Proposed:
    return proposals.propose(request.store, request.peer, execution_id, request.body)


@ROUTES.add(
    "POST",
    "/executions/{executionId}/finish",
    "End an execution without an order",
    replies={200: work.Work},
    body=inputs.Finish,
)
def finish(request: ApiRequest, execution_id: str) -> work.Work:
    return work.finish(request.store, request.peer, execution_id, request.body)


@ROUTES.add(
    "POST",
    "/authorizations/{authorizationId}/collect",
    "Collect an authorization",
    replies={200: delivery.Delivered},
    **_NO_BODY,
)
def collect(request: ApiRequest, authorization_id: str) -> delivery.Delivered:
    return delivery.collect(request.store, request.peer, authorization_id)


@ROUTES.add(
    "POST",
    "/authorizations/{authorizationId}/acknowledge",
    "Confirm that an authorization has arrived",
    replies={200: delivery.Delivered},
    **_NO_BODY,
)
def acknowledge(request: ApiRequest, authorization_id: str) -> delivery.Delivered:
    return delivery.acknowledge(request.store, request.peer, authorization_id)


@ROUTES.add(
    "POST",
    "/authorizations/{authorizationId}/begin",
    "Ask for the one go-ahead to create the order",
    replies={200: delivery.GoAhead},
    body=inputs.OrderAttempt,
)
def begin(request: ApiRequest, authorization_id: str) -> delivery.GoAhead:
    return delivery.begin(request.store, request.peer, authorization_id, request.body)


@ROUTES.add(
    "POST",
    "/authorizations/{authorizationId}/result",
    "Report whether the order was created",
    replies={200: delivery.Settled},
    body=inputs.Result,
)
def report(request: ApiRequest, authorization_id: str) -> delivery.Settled:
    return delivery.report(request.store, request.peer, authorization_id, request.body)
