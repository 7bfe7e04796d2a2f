"""Reporting a fault of our own. Its message may hold a secret, so only its kind and place are given."""


def describe_fault(error: BaseException) -> str:
    places = []
    trace = error.__traceback__
    while trace is not None:
        places.append(f"{trace.tb_frame.f_globals.get('__name__')}:{trace.tb_lineno}")
        trace = trace.tb_next
    return f"internal fault, please report it: {type(error).__name__} at {' > '.join(places[-4:])}"
