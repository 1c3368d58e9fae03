"""What a browser asks of a recording's page."""

from urllib.error import HTTPError

import numpy as np
import pytest


def teach(client, **positions):
    """Returns the cloud in the colours that follow."""
    cloud = client.cloud()
    xyz = cloud["xyz"].reshape(-1, 3)
    for name, position in positions.items():
        point = int(np.linalg.norm(xyz - position, axis=1).argmin())
        client.act("teach", name=name, drawing=cloud["drawing"], points=[point])
    return shown(client)


def shown(client):
    return client.cloud_at(client.state()["source"]["position"])


def refusal(client, action, **values):
    with pytest.raises(HTTPError) as caught:
        client.act(action, **values)
    assert caught.value.code == 400
    return caught.value.read().decode()
