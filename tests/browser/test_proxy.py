"""The console under a sub-path of a real nginx with TLS."""

import shutil
import socket
import subprocess

import pytest
from playwright.sync_api import expect

from tests.browser.scenes import Purchase, save_task
from tests.support.waiting import wait_until
from tests.trials.sizes import size

# A name under .localhost is loopback to Chromium, and a stranger's to the server until it is allowed.
NAME = "router.localhost"
CONFIG = """
daemon off; master_process off; pid pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location /panel/ {{ proxy_pass {server}/; }}
        location /loose {{ proxy_pass {server}/; proxy_set_header Host $http_host; }}
        location / {{ return 404; }}
    }}
}}
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def proxy(box, request):
    folder = box.root / "nginx"
    folder.mkdir()
    certify = f"openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -subj /CN={NAME} -keyout key.pem"
    subprocess.run([*certify.split(), "-out", "cert.pem"], cwd=folder, check=True, capture_output=True)
    server = box.serve(*getattr(request, "param", ["--allow-host", NAME]))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (folder / "nginx.conf").write_text(CONFIG.format(port=port, server=server.url))
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with subprocess.Popen([program, "-e", "stderr", "-p", folder, "-c", "nginx.conf"]) as nginx:
        try:
            wait_until(lambda: nginx.poll() is not None or is_listening(port))
            assert nginx.poll() is None
            yield f"https://{NAME}:{port}"
        finally:
            nginx.terminate()


# nginx adds the slash to /panel by a redirect. It passes /loose on as it is.
@pytest.mark.parametrize("path", size(["/panel", "/loose"], ["/panel/", "/panel", "/loose"]))
def test_pages_reads_writes_and_pictures_all_stay_under_the_path(proxy, box, store, visit, path):
    save_task(store, "hello", "Hello")
    Purchase(box)
    console = visit(proxy + path, language="zh", ignore_https_errors=True).sign_in(box.token(), "task/hello")

    console.button("Edit").click()
    console.approve()
    console.field("Name").fill("Behind nginx")
    console.button("Save").click()
    console.approve()
    console.shows("Saved as revision {0}.", 2)
    console.go("Orders")
    console.page.get_by_role("link", name="Network cable").click()

    expect(console.page.locator(".shot img").first).to_have_js_property("naturalWidth", 360)
    assert console.page.url.startswith(f"{proxy}{path.rstrip('/')}/#/order/")


@pytest.mark.parametrize("proxy", [[]], indirect=True, ids=["without --allow-host"])
def test_a_name_that_the_server_was_not_told_is_given_as_the_reason(proxy, box, store, visit):
    save_task(store, "hello", "Hello")
    console = visit(f"{proxy}/panel/", ignore_https_errors=True).sign_in(box.token())
    console.expected_failures.add("403")

    console.page.get_by_role("button", name="Run: Hello").click()

    console.shows("The server does not know the name {0}. Start it with --allow-host {0}.", NAME)
