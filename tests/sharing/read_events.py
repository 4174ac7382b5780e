"""Prints, as JSON, what TensorBoard's own reader finds in each folder of a log directory."""

import json
import sys

from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
from tensorboard.plugins.hparams import metadata

folders = EventMultiplexer(size_guidance={"scalars": 0}).AddRunsFromDirectory(sys.argv[1]).Reload()
found = {}
for folder, tags in folders.Runs().items():
    content = folders.GetAccumulator(folder).PluginTagToContent(metadata.PLUGIN_NAME)
    session = metadata.parse_session_start_info_plugin_data(
        content[metadata.SESSION_START_INFO_TAG]
    )
    found[folder] = {
        "settings": {
            name: getattr(value, value.WhichOneof("kind"))
            for name, value in session.hparams.items()
        },
        "scalars": {
            tag: [[event.step, event.value] for event in folders.Scalars(folder, tag)]
            for tag in tags["scalars"]
        },
    }
print(json.dumps(found))
