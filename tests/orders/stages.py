"""Ways to bring a purchase to each stage, for the tests of the server and of the page."""

# The stage, the step of the usual path to start from, and what happens then.
CASES = [
    ("queued", "WAITING", "reject"),
    ("queued", "PENDING", ""),
    ("expired", "ACKNOWLEDGED", "expire"),
    ("searching", "RUNNING", ""),
    ("review", "WAITING", ""),
    ("review", "DELIVERED", "revoke"),
    ("offer_changed", "ACKNOWLEDGED", "price_rises"),
    ("authorized", "GRANTED", ""),
    ("collected", "DELIVERED", ""),
    ("collected", "ACKNOWLEDGED", ""),
    ("cancelling", "RUNNING", "cancel"),
    ("cancelling", "WAITING", "cancel"),
    ("cancelling", "ACKNOWLEDGED", "cancel"),
    ("ordering", "EXECUTING", ""),
    ("cancel_too_late", "EXECUTING", "cancel"),
    ("ordered", "CONSUMED", ""),
    ("ordered", "EXECUTING", "expire found"),
    ("ordered", "EXECUTING", "expire found result"),
    ("ordered_despite_cancel", "EXECUTING", "cancel result"),
    ("needs_person", "EXECUTING", "expire"),
    ("needs_person", "EXECUTING", "cancel expire"),
    ("needs_person", "RUNNING", "MANUAL_REQUIRED"),
    ("disputed", "EXECUTING", "expire not_found result"),
    ("no_match", "RUNNING", "NO_MATCH"),
    ("rejected", "WAITING", "reject_for_good"),
    ("failed", "RUNNING", "FAILED"),
    ("failed", "EXECUTING", "cancel no_order"),
    ("resolved_no_order", "EXECUTING", "expire not_found"),
    ("cancelled", "PENDING", "cancel"),
    ("cancelled", "GRANTED", "cancel CANCELED"),
    ("cancelled", "WAITING", "cancel expire"),
]


def let_happen(deal, happenings):
    store = deal.admin.site.store

    def expire():
        with store.write():
            store.execute("UPDATE executions SET expires_at_ms = 1 WHERE id = ?", deal.execution_id)

    moves = {
        "cancel": deal.cancel,
        "revoke": deal.revoke,
        "reject": deal.reject,
        "reject_for_good": lambda: deal.reject(search_again=False),
        "price_rises": lambda: deal.begin(unit_price_minor=1200),
        "result": deal.result,
        "no_order": lambda: deal.result(outcome="FAILED", order_reference=None),
        "expire": expire,
        "found": lambda: deal.resolve("A-1"),
        "not_found": lambda: deal.resolve(None),
    }
    for happening in happenings.split():
        if happening.isupper():
            deal.on_execution("finish", {"outcome": happening})
        else:
            moves[happening]()
