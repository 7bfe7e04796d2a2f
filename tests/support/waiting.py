import time


def wait_until(condition, seconds=30, pause=0.02):
    """Give the first true result of `condition`. The limit only keeps a fault from hanging the tests."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return result
