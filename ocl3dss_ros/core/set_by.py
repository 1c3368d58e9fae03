"""Who gave a point its class."""

from enum import IntEnum


class SetBy(IntEnum):
    """The values of the field `set_by`. A higher one overrules a lower one."""

    MODEL = 0
    INPUT = 1  # The recording had it.
    CARRIED_CLICK = 2  # It spread from a click on another scan.
    CLICK = 3  # It spread from a click on this scan.
    CARRIED_MARK = 4  # Its place or its moving object was marked on another scan.
    PERSON = 5  # This very point was marked or clicked.
    CHECKED = 6  # A person has checked the whole scan.
