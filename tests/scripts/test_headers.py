import pytest

from edgeconsole.scripts import headers, sources
from edgeconsole.scripts.sources import Source

SCHEDULES = {
    "cron: 5 8 * * *": "5 8 * * *",
    '# cron: "5  8,20 * * *"': "5 8,20 * * *",
    " * cron: 0 5 8 * * 1-5": "0 5 8 * * 1-5",
    "/* cron: 5 8 * * * */": "5 8 * * *",
    "cron: 1 1 * * *\ncron: 2 2 * * *": "1 1 * * *",
    "5 8 * * * https://example.org/sign.js, tag=Sign": "5 8 * * *",
    "cron 5 */2 * * * sign.js": "5 */2 * * *",
    'cron "5 0-23/4 * * *" script-path=https://example.org/sign.js,tag=Sign': "5 0-23/4 * * *",
    'Sign = type=cron,cronexp="5 8 * * *",wake-system=1,script-path=sign.js': "5 8 * * *",
    'Sign = type=cron,script-path=sign.js, cronexpr="5 8 * * *"': "",
    'cron "5 8 * * *" script-path=other.js': "5 8 * * *",
    "/*5 8 * * * sign.js*/": "5 8 * * *",
    "*/5 * * * * sign.js": "*/5 * * * *",
    "* * * * * sign.js": "* * * * *",
    " * 5 8 * * * sign.js": "5 8 * * *",
    "9 9 * * * sign.js\n10 9 * * * sign.js": "10 9 * * *",
    "cron: 1 1 * * *\n2 2 * * * sign.js": "2 2 * * *",
    "5 8 * * * other.js": "",
    "# Cron： 5 8 * * *": "5 8 * * *",
    "cron 5 8 * * *": "5 8 * * *",
    " * @cron 5 8 * * MON-FRI": "5 8 * * MON-FRI",
    'const cron = "5 8 * * *";': "5 8 * * *",
    "cron: 5 8 * * * # daily": "5 8 * * *",
    "cron: 5 8 * * *  每天一次": "5 8 * * *",
    "cron: 5 8 * * 1#2;": "5 8 * * 1#2",
    "f({cron: every})\n# cron 5 8 * * *": "5 8 * * *",
    "cron: often": "often",
    "the cron 2 times": "",
    "console.log(1)": "",
}
NAMES = {
    "const $ = new Env('签到');": "签到",
    'new Env("Sign in")\nname: Other': "Sign in",
    "new Env('Sign', {logLevel: 'debug'})": "debug",
    "new Env('Sign (new)')": "Sign",
    "new Env('Shop: sign')": "Shop",
    "f(1);const $=new Env('Sign');g(2)": "Sign",
    "# name: 'My  sign'": "My sign",
    "new Env('a\x1b[2Jb\u202e')": "a [2Jb",
    f"new Env('{'签' * 100}')": "签" * 85,
    "def f(name: str): g({hostname: 'a.b'})": "sign.js",
    "print(1)": "sign.js",
}


@pytest.mark.parametrize("saved_as", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_names_and_schedules_are_found_where_qinglong_finds_them(saved_as):
    def read(text):
        return headers.read(saved_as(f"{text}\n").encode(), "sign.js")

    assert {text: read(text).schedule for text in SCHEDULES} == SCHEDULES
    assert {text: read(text).name for text in NAMES} == NAMES


def test_in_a_folder_the_labelled_schedule_outranks_the_one_beside_the_name():
    assert headers.read(b"cron: 1 1 * * *\n2 2 * * * sign.js", "a/sign.js").schedule == "1 1 * * *"
    assert headers.read(b"2 2 * * * sign.js", "a/sign.js").schedule == "2 2 * * *"


def test_megabytes_that_look_like_a_schedule_or_are_no_text_give_none():
    for content in (b"1" * 300 + b" 1 1 1 sign.js\n", b"1,1," * 90 + b"sign.js", b"\xff\x00\n\n"):
        assert headers.read(content * 5000, "sign.js") == headers.Header("sign.js", "")


def test_places_are_named_as_qinglong_names_them():
    places = {
        "ana_scripts": Source("https://example.org/ana/scripts.git"),
        "ana_scripts_dev": Source("git@example.org:ana/scripts.git", branch="dev"),
        "b_three": Source("https://mirror.example/https://example.org/a.b/three.js"),
        "scripts_scripts": Source("https://example.org/ana/scripts/"),
        "raw_main_sign.py": Source("https://example.org/ana/scripts/main/sign.py", is_file=True),
    }
    assert [sources.place_of(source) for source in places.values()] == list(places)


def test_a_secret_is_split_from_its_url():
    assert sources.split_login("https://ana:p%40ss@example.org/a.git") == (
        "https://example.org/a.git",
        "ana:p@ss",
    )
    assert sources.split_login("https://example.org/a.js?token=abc") == (
        "https://example.org/a.js",
        "?token=abc",
    )
    for url in ("https://example.org/a.js?raw=true", "git@example.org:ana/a.git"):
        assert sources.split_login(url) == (url, "")
