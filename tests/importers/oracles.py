"""Slow, literal models of the two crons. They share no code with the importer.

Each turns five schedule fields into a function that says whether the job runs in a given minute.
"""

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]


def leading(text, test):
    length = next((index for index, character in enumerate(text) if not test(character)), len(text))
    return text[:length], text[length:]


def busybox_slots(text, size, shift=0, names=()):
    slots = [False] * size

    def bound(rest):
        digits, after = leading(rest, str.isdigit)
        if digits:
            return int(digits) + shift, after
        return (names.index(rest[:3].lower()), rest[3:]) if rest[:3].lower() in names else (None, rest)

    while True:
        if text.startswith("*"):
            start, end, text = 0, size - 1, text[1:]
        else:
            start, text = bound(text)
            end = start
            if start is not None and text.startswith("-"):
                end, text = bound(text[1:])
        if end is None:
            return slots
        step = 1
        if text.startswith("/"):
            digits, text = leading(text[1:], str.isdigit)
            step = int(digits or 0)
        for walked in range(1024):
            slot = (start + walked) % size
            slots[slot] |= walked == 0 or (step > 0 and walked % step == 0)
            if slot == end:
                break
        else:
            return slots
        if not text.startswith(","):
            return slots
        text = text[1:]


def busybox(minute, hour, day, month, weekday):
    minutes, hours, days = busybox_slots(minute, 60), busybox_slots(hour, 24), busybox_slots(day, 32)
    months, weekdays = busybox_slots(month, 12, -1, MONTHS), busybox_slots(weekday, 7, 0, DAYS)
    if all(days) and not all(weekdays):
        days = [False] * 32
    elif all(weekdays) and not all(days):
        weekdays = [False] * 7
    return lambda t: (
        minutes[t.minute]
        and hours[t.hour]
        and months[t.month - 1]
        and (days[t.day] or weekdays[t.isoweekday() % 7])
    )


def debian_values(text, low, high, names=()):
    def number(rest):
        word, rest = leading(rest, str.isalnum)
        return low + names.index(word.lower()) if word.lower() in names else int(word), rest

    values = set()
    while True:
        if text.startswith("*"):
            start, end, text = low, high, text[1:]
        else:
            start, text = number(text)
            if text.startswith("/"):
                raise ValueError("a step needs a range")
            end, text = number(text[1:]) if text.startswith("-") else (start, text)
        step = 1
        if text.startswith("/"):
            word, text = leading(text[1:], str.isalnum)
            step = int(word)
        if not (low <= start <= high and low <= end <= high):
            raise ValueError("out of range")
        values.update(range(start, end + 1, step))
        if not text.startswith(","):
            return values
        text = text[1:]


def debian(minute, hour, day, month, weekday):
    minutes, hours, days = debian_values(minute, 0, 59), debian_values(hour, 0, 23), debian_values(day, 1, 31)
    months = debian_values(month, 1, 12, MONTHS)
    weekdays = {value % 7 for value in debian_values(weekday, 0, 7, DAYS)}
    combine = all if "*" in (day[0], weekday[0]) else any
    return lambda t: (
        t.minute in minutes
        and t.hour in hours
        and t.month in months
        and combine([t.day in days, t.isoweekday() % 7 in weekdays])
    )
