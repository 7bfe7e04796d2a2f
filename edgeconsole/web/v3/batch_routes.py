"""Acting on many tasks at once."""

from edgeconsole.authority.idempotency import Replay
from edgeconsole.tasks import batches
from edgeconsole.web import replies
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import PROJECT, Routes
from edgeconsole.web.v3 import proofs

ROUTES = Routes(PROJECT, permission="task.update", **proofs.REPEATABLE)


@ROUTES.add(
    "POST",
    "/task-batches",
    "Act on many tasks under one approval; running needs run.start, and stopping run.stop",
    body=batches.TaskBatch,
    body_cap=72 * 1024,
    replies={200: batches.BatchResults},
    bad_field="invalid_task_batch",
    unavailable="task_batch_unavailable",
)
def carry_out_batch(request: ApiRequest) -> object:
    results = batches.carry_out(proofs.approval(request), request.body)
    return results if isinstance(results, Replay) else replies.json_list("results", results)
