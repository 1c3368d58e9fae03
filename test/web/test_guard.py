import socket
import stat
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from ocl3dss_ros import InputError
from ocl3dss_ros.web.address import listening
from tools.page_user import Client

READ = ("state", "cloud", "map", "model", "static/main.js")


def status_of(address, path, method="GET", **headers):
    connection = HTTPConnection(urlsplit(address).netloc)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, path, b'{"name": "road"}' if method == "POST" else None, headers)
    response = connection.getresponse()
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
    connection.close()
    return response.status


def test_only_the_page_itself_with_its_token_is_answered(serve, drive):
    address = serve(drive)
    token, port = address.partition("token=")[2], urlsplit(address).port

    def statuses(token, **headers):
        paths = [f"/?token={token}", *(f"/{token}/{path}" for path in READ)]
        read = [status_of(address, path, **headers) for path in paths]
        return {*read, status_of(address, f"/{token}/do/choose", "POST", **headers)}

    for wrong in ("", "0" * len(token), token[:-1], token + "0", "%C3%A9"):
        assert statuses(wrong) == {403}
    assert {status_of(address, path) for path in ("/", "/state", "/static/main.js")} == {403}
    for origin in ("http://elsewhere.invalid", f"http://127.0.0.1:{port + 1}", "null"):
        assert statuses(token, Origin=origin) == {403}
    assert statuses(token, Sec_Fetch_Site="same-site") == {403}
    assert statuses(token, Host=f"localhost.elsewhere.invalid:{port}") == {403}
    assert status_of(address, f"/{token}/static/../page.py") in (403, 404)
    assert Client(address).state()["classes"] == []

    assert statuses(token, Host="localhost:1", Origin="http://localhost:1") == {200}  # A tunnel.
    link = {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}
    assert status_of(address, f"/?token={token}", **link) == 200
    assert status_of(address, f"/{token}/do/choose", "POST", X_Run="earlier") == 409
    sockets = psutil.Process().net_connections()
    assert {each.laddr.ip for each in sockets if each.laddr.port == port} == {"127.0.0.1"}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Listens for a model's page, and returns the port and the token that it had."""

    def start(port, model="a"):
        with listening(port, tmp_path / model) as listener:
            return listener.port, listener.token

    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    return start


def test_a_port_that_is_taken_is_named_unless_it_is_the_default(start, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"web_port: cannot listen on {port}: it is in use"):
            start(port)
        monkeypatch.setattr("ocl3dss_ros.web.address.WEB_PORT", port)
        assert start(None)[0] != port


def test_a_model_keeps_its_address_while_nobody_else_can_read_it(start, tmp_path, monkeypatch):
    port, token = start(0)
    (file,) = (tmp_path / "ocl3dss/pages").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert start(None) == (port, token)
    assert start(0, model="b")[1] != token
    with socket.create_server(("127.0.0.1", port)):
        assert start(0)[1] == token

    file.chmod(0o644)
    assert start(0)[1] != token
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    file.write_bytes(b"\xff")
    assert start(0) == start(0)
    monkeypatch.setenv("ROS_HOME", str(file))  # Not even root can make a folder there.
    assert start(0)[1] != start(0)[1]
