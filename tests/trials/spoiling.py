"""Ways to spoil a sound request. Each takes a seeded `random.Random`."""

import json

ODD_TEXTS = (
    *(
        "",
        " ",
        "\0",
        "a\0b",
        "\n",
        "a\r\nb: c",
        "\x1b[2J",
        "\u202e",
        "\ufeff",
        "é",
        "😀" * 70,
        "٣",
        "²",
        "ß",
        "İ",
    ),
    *("..", "../../etc/passwd", "/", "%", "%s%n", "{0}", "'", '"', "\\", "*", "[", "a" * 129, "a" * 17000),
    *(
        "0",
        "-1",
        "01",
        "1e9",
        "9" * 19,
        "9" * 400,
        "null",
        "qlsecret:v1:",
        "qlsecret:v1:e30",
        "local",
        "@reboot",
    ),
    *("0 0 30 2 *", "*/0 * * * *", "0 0 L * 5L", "0 0 * * 1#5", "* * * * * *", "AAA1BBB,J0,M13.1.1", "Etc/"),
)
# As JSON text, since most of these have no Python value that json would write.
ODD_JSON = (
    *(b"null", b"true", b"0", b"-1", b"1.5", b"-0.0", b"1e999", b"NaN", b"2147483648", b"9007199254740992"),
    *(
        b"9223372036854775808",
        b"-9223372036854775809",
        b"1" + b"0" * 30,
        b"9" * 5000,
        b"[]",
        b"{}",
        b'{"":{}}',
    ),
    *(
        b'"\\ud800"',
        b'"\xff\xfe"',
        b'"\xed\xa0\x80"',
        b'{"a":1,"a":2}',
        b'{"\\u0000":1}',
        b'[null,{"kind":[]}]',
    ),
    *(b"[" * depth + b"]" * depth for depth in (13, 200, 950, 980, 9000)),
    *(b'{"a":' * depth + b"1" + b"}" * depth for depth in (13, 480, 960, 3000)),
    b"[" + b"{}," * 23000 + b"{}]",
    *(json.dumps(text).encode() for text in ODD_TEXTS),
)
ODD_BYTES = (
    *(text.encode() for text in ODD_TEXTS),
    *(
        b"\xff",
        b"\xb2",
        b"\xc0\xaf",
        b"\x85",
        b"%00",
        b"%ff",
        b"%2F",
        b"%2e%2e",
        b"%ed%a0%80",
        b"%F0%9F%98%80",
    ),
    *(b"?", b"#", b"&", b"=", b"//", b"[::1", b"a,b", b"gzip;q=\xe9", b"chunked", b"100-continue", b"close"),
    *(b" " * 7000 + b"a", b" \t" * 3500 + b"\0", b"a://" + b"1" * 7000 + b" a", b"Bearer ql3c_", b"ql3p_"),
)
HEADER_NAMES = (
    *("host", "origin", "sec-fetch-site", "authorization", "content-type", "content-length", "connection"),
    *(
        "transfer-encoding",
        "expect",
        "accept-encoding",
        "if-none-match",
        "cookie",
        "range",
        "idempotency-key",
    ),
    *("signature", "signature-input", "content-digest", "x-forwarded-for", "x_y", ""),
    *("x-qinglong-local-presence", "x-qinglong-task-authoring-lease"),
)
METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "CONNECT", "ANY", "get", "", "G\0T")
_PLACEHOLDER = "the spoiled value"


def spoil_request(random, request, parameters):
    """What is spoiled here is still signed soundly afterwards. `parameters` are the route's query names."""
    ways = [_spoil_path, _spoil_method, _spoil_body]
    ways += [lambda *given: _spoil_query(*given, parameters)] * (4 if parameters else 1)
    ways += [_spoil_value] * (12 if request.content and request.content.startswith(b"{") else 0)
    return random.choice(ways)(random, request)


def on_the_wire(request, more_headers=()):
    headers = {"host": "localhost", **{name.lower(): value for name, value in request.headers.items()}}
    if request.content is not None:
        headers["content-length"] = str(len(request.content))
    lines = [f"{name}: {value}" for name, value in (*headers.items(), *more_headers)]
    head = "\r\n".join([f"{request.method} {request.path} HTTP/1.1", *lines, "", ""])
    return head.encode("latin-1") + (request.content or b"")


def spoil_wire(random, request):
    header, sound = (random.choice(HEADER_NAMES), _odd(random)), on_the_wire(request)
    return random.choice(
        [
            lambda: on_the_wire(request.with_headers(dict([header]))),
            lambda: on_the_wire(request.with_headers(dict([header]))),
            lambda: on_the_wire(request, [header] * random.choice((1, 2, 40))),
            lambda: sound.replace(b"HTTP/1.1", random.choice((b"HTTP/1.0", b"HTTP/9.9", b"", b"\xff")), 1),
            lambda: sound.replace(b"\r\n", random.choice((b"\n", b"\r", b"\r\n ")), random.randint(1, 4)),
            lambda: sound[: random.randrange(len(sound))],
            lambda: _with_noise(random, sound),
            lambda: sound + random.randbytes(30) + b"\r\n\r\n",
            lambda: random.randbytes(random.choice((5, 500, 9000))) + b"\r\n\r\n",
        ]
    )()


def _odd(random):
    return random.choice(ODD_BYTES).decode("latin-1")


def _spoil_path(random, request):
    parts = request.path.split("/")
    place = random.randrange(len(parts))
    parts[place] = random.choice(("", parts[place], "http://localhost")) + _odd(random)
    return request._replace(path="/".join(parts[: random.choice((place + 1, len(parts)))]))


def _spoil_query(random, request, parameters):
    names = random.sample(parameters, random.randint(1, min(2, len(parameters)))) if parameters else ["a"]
    values = [random.choice((_odd(random), "1", "YQ", "AA", "9007199254740991")) for _ in names]
    query = "&".join(f"{name}={value}" for name, value in zip(names, values, strict=True))
    return request._replace(path=f"{request.path.partition('?')[0]}?{query}")


def _spoil_method(random, request):
    return request._replace(method=random.choice(METHODS))


def _spoil_body(random, request):
    content = request.content or b"{}"
    spoiled = random.choice(
        [
            lambda: content[: random.randrange(len(content))],
            lambda: _with_noise(random, content),
            lambda: content.decode("latin-1").encode(random.choice(("utf-16", "utf-8-sig"))),
            lambda: random.choice(ODD_JSON),
            lambda: b"[" * random.choice((500, 16000, 70000)),
            lambda: content + b" " * random.choice((600, 80_000, 1 << 20, 3 << 20)),
        ]
    )()
    return request._replace(content=spoiled)


def _spoil_value(random, request):
    body = json.loads(request.content)
    containers, places = [body], []
    for container in containers:
        keys = list(container) if isinstance(container, dict) else range(len(container))
        places += [(container, key) for key in keys]
        containers += [container[key] for key in keys if isinstance(container[key], dict | list)]
        if isinstance(container, dict):
            places.append((container, random.choice(("x-more", "note", random.choice(ODD_TEXTS)))))
    container, key = random.choice(places)
    container[key] = _PLACEHOLDER
    content = json.dumps(body).encode().replace(f'"{_PLACEHOLDER}"'.encode(), random.choice(ODD_JSON))
    return request._replace(content=content)


def _with_noise(random, sound):
    spoiled = bytearray(sound)
    for _ in range(random.randint(1, 4)):
        spoiled[random.randrange(len(spoiled))] = random.randrange(256)
    return bytes(spoiled)
