"""What a person does alike on a recording's page and on a live node's."""

import re

from teaching_scene import GROUND, POST


def teach_two_classes_and_delete_a_click(user):
    for name, places in (("ground", [GROUND]), ("post", [(0, -3, -1.5), POST])):
        user.names(name)
        for place in places:
            user.clicks(user.pixel_of(place))
    user.presses("Delete click 2")
    user.has_clicks(2)
    user.sees("classes li:first-child .share", re.compile(r"^[78]\d%$"))
