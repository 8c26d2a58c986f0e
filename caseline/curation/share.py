"""Sets a dataset's holdout share for someone who cannot edit its file."""

import msgspec

from caseline.curation.editor import Editor
from caseline.dataset import sides
from caseline.dataset.editing import DatasetFile
from caseline.store.history import Batch, History, no_changes


def set_share(editor: Editor, share: int, *, confirmed: bool) -> int:
    """Returns how many cases stay in dev."""
    editor.actor.require("admin", "set the holdout share")
    dataset = editor.dataset

    def decide(history: History) -> Batch:
        settled = sides.settle_share(share, history, confirmed=confirmed)
        return Batch(no_changes(), msgspec.structs.replace(history.state, share=settled))

    file = DatasetFile(dataset.project.file(dataset.key))
    file.data["holdout"] = share
    editor.commit(decide)
    file.save()
    return sides.staying_in_dev(dataset.log.read())
