"""Carrying a bag's topics over into a new bag, without decoding them."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence

from rosbags.interfaces import QosDurability

from ...errors import InputError, naming_damage, suggestion
from .conversion import Conversion
from .reading import Bag, RawMessage
from .storage import Channel, unpacked
from .writing import NewBag, latched

logger = logging.getLogger(__name__)


def topics_named(bag: Bag, names: Sequence[str]) -> list[str]:
    """The topics that `keep_topics` names, with or without their leading slash."""
    if [name.casefold() for name in names] == ["all"]:
        return [*bag.types]
    plain = {topic: topic.strip("/") for topic in bag.types}
    for name in names:
        if name.strip("/") not in plain.values():
            hint = suggestion(name, bag.types)
            raise InputError(f"keep_topics: {bag.path} has no messages on {name}: {hint}")
    return [topic for topic in plain if plain[topic] in {name.strip("/") for name in names}]


class Copier:
    """Copies messages. `static` topics are latched, and none gets a name that is `taken`."""

    def __init__(
        self, bag: Bag, written: NewBag, static: Collection[str], taken: Collection[str]
    ) -> None:
        self._bag, self._written, self._static, self._taken = bag, written, static, taken
        self._targets: dict[Channel, Channel] = {}
        self._conversions: dict[Channel, Conversion] = {}
        self._left_out: Counter[str] = Counter()

    def add(self, channel: Channel) -> None:
        """Have a channel copied."""
        topic, kind = channel
        about = self._bag.describe(channel)
        if self._bag.is_ros1:
            if not (conversion := self._conversion(channel, about.definition)):
                return
            self._conversions[channel], kind = conversion, conversion.kind
            about = about._replace(definition=conversion.definition, digest=conversion.digest)
        is_durable = {offer.durability for offer in about.offers} == {QosDurability.TRANSIENT_LOCAL}
        if topic in self._static and not is_durable:
            # Each publisher's message holds only some of the transforms.
            about = about._replace(offers=(latched(self._bag.count(topic)),))
        elif about.is_latched:
            about = about._replace(offers=(latched(1),))
        self._targets[channel] = self._free_name(topic), kind
        self._written.declare(self._targets[channel], about)

    def copy(self, message: RawMessage) -> None:
        """Copy a message, if its channel was added."""
        if (channel := (message.topic, message.kind)) not in self._targets:
            return
        convert = self._conversions[channel].convert if self._bag.is_ros1 else unpacked
        try:
            with naming_damage(str):
                data = convert(message.data)
        except InputError:
            self._left_out[message.topic] += 1
        else:
            self._written.write_bytes(self._targets[channel], message.time, data)

    def warn_of_damage(self) -> None:
        for topic, count in self._left_out.items():
            logger.warning("%s: left out %d damaged message(s) of %s", self._bag.path, count, topic)

    def _conversion(self, channel: Channel, definition: str) -> Conversion | None:
        try:
            with naming_damage(str):
                conversion = Conversion(channel[1], definition)
        except InputError as error:
            logger.warning("%s is left out, as its type %s is unreadable: %s", *channel, error)
            return None
        if conversion.has_changed:
            logger.warning(
                "%s keeps ROS 1's fields of %s: only programs that read the bag's own definitions "
                "can decode it",
                *channel,
            )
        return conversion

    def _free_name(self, topic: str) -> str:
        if (name := f"/{topic.strip('/')}") not in self._taken:
            return topic
        while name in self._taken or name in self._bag.types:
            name = f"/input_{name[1:]}"
        logger.warning("The new bag has a %s of its own: the old one is kept as %s", topic, name)
        return name
