"""A real supervisor to compare with."""

import sys
import xmlrpc.client

from tests.bench import clients


def command(folder, port, programs):
    """Run it in `folder`, where its logs then go. No program starts by itself."""
    config = folder / "supervisord.conf"
    config.write_text(
        f"[supervisord]\nnodaemon=true\nchildlogdir={folder}\n[inet_http_server]\nport=127.0.0.1:{port}\n"
        "[rpcinterface:supervisor]\n"
        "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
        + "".join(
            f"[program:{name}]\ncommand={line}\nautostart=false\nautorestart=false\nstartsecs=0\n"
            for name, line in programs.items()
        )
    )
    return [f"{sys.prefix}/bin/supervisord", "-c", config]


def request(method, *arguments, connection="close"):
    content = xmlrpc.client.dumps(arguments, f"supervisor.{method}").encode()
    return clients.http_request(
        "POST", "/RPC2", {"Content-Type": "text/xml", "Connection": connection}, content
    )
