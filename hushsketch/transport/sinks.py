"""Opens a topic or a folder for writing."""

from hushsketch.transport.address import KafkaAddress, Location, parse_address
from hushsketch.transport.folder_sink import FolderSink
from hushsketch.transport.sink import Sink


def open_sink(uri: Location, patience: float, wait: bool) -> Sink:
    if isinstance(address := parse_address(uri), KafkaAddress):
        from hushsketch.transport.topic_sink import TopicSink

        return TopicSink(address, patience, wait)
    return FolderSink(address)
