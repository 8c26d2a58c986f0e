"""Phoenix's own client makes a dataset of an export's cases, with the ids, splits and metadata that a push sends."""

import json
import sys
import uuid
from pathlib import Path

from phoenix.client import Client

examples = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
Client().datasets.create_dataset(name=uuid.uuid4().hex, examples=examples, timeout=600)
