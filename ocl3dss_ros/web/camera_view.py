"""What the page shows of a camera."""

from typing import Any


class CameraView:
    """What a camera last showed and said. Any thread may set it."""

    def __init__(self) -> None:
        self.is_there, self.fault, self.progress = False, "", ""
        self.picture, self._number = b"", 0

    def show(self, picture: bytes) -> None:
        self.picture, self._number = picture, self._number + 1

    def state(self) -> dict[str, Any]:
        shown = {"fault": self.fault, "progress": self.progress, "picture": self._number}
        return {"is_there": self.is_there, **shown}
