"""Schemathesis against a real server: no fault, and no reply that the document lacks."""

import uuid

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.contract.client import OPERATIONS
from tests.contract.tour import Tour
from tests.trials.sizes import size

EXAMPLES = size(12, 100)


def blend(case, example, keeps):
    """Random ids and versions stop at the door, so parts of a request that worked are mixed in."""
    if keeps.draw(st.integers(0, 3)):
        case.path_parameters = example["path_parameters"]
        case.headers = {"Idempotency-Key": str(uuid.uuid4())}
    if isinstance(case.body, dict) and isinstance(example.get("body"), dict):
        case.body |= {key: value for key, value in example["body"].items() if keeps.draw(st.booleans())}
        if "mutationId" in case.body and keeps.draw(st.booleans()):
            case.body["mutationId"] = str(uuid.uuid4())
        if isinstance(case.body.get("spec"), dict) and "spec" in example["body"]:
            case.body["spec"] = case.body["spec"] | {"schema": example["body"]["spec"]["schema"]}
        if case.method == "PUT" and case.path.endswith("{taskId}"):
            # A generated command must never run: its task is disabled, under an id that nothing else knows.
            case.path_parameters = example["path_parameters"] | {"taskId": str(uuid.uuid4())}
            case.body["enabled"] = False


@pytest.mark.parametrize("mode", [GenerationMode.POSITIVE, GenerationMode.NEGATIVE])
def test_generated_requests_get_only_documented_replies(client, mode):
    tour = Tour(client)
    tour.walk()
    client.seen.clear()

    for operation_id in OPERATIONS:
        operation = client.operation(operation_id)
        if (
            mode is GenerationMode.NEGATIVE
            and not operation.definition.raw["parameters"]
            and not operation.body
        ):
            continue

        @settings(
            derandomize=True,
            database=None,
            deadline=None,
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.just(tour.examples[operation_id]), operation.as_strategy(generation_mode=mode), st.data())
        def check(example, case, keeps):
            blend(case, example, keeps)
            client.send(case)

        check()

    statuses = {status for _, status in client.seen}
    assert statuses >= {200, 400, 404, 409}, statuses
