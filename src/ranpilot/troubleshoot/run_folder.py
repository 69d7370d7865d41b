"""An output folder from the start of a run to its end, and what is saved to resume it."""

import time

from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import digest
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from ranpilot.troubleshoot.outputs import RESULTS, RUNTIME, TRACES

EARLIER = "earlier-results"
RESUMABLE_S = 86_400
_STARTED, _INCOMPLETE = digest("started"), digest("incomplete")


class RunFolder:
    """The output folder of one run. Use it only while the folder is locked."""

    def __init__(self, workspace: Workspace, folder: Location) -> None:
        self._folder = folder
        self.saved = workspace.cache(f"resume/{digest(folder.url)}")
        """Fetched tables and the model's replies. Either server may change, so they serve this one run alone."""

    def begin(self, refresh: bool) -> Cache:
        """Move an earlier run's files to a subfolder, so that the folder does not look finished.

        Returns:
            What was saved by a run that is being continued, or else an empty cache.
        """
        has_results, started = (self._folder / RESULTS).exists(), self.saved.get(_STARTED)
        is_complete = has_results and not self.saved.get(_INCOMPLETE)
        if refresh or is_complete or not started or time.time() - started > RESUMABLE_S:
            self.saved.root.remove()
            self.saved.put(_STARTED, time.time())
        # Complete results in the subfolder are worth more than incomplete ones that came after them.
        keeps = is_complete or not (self._folder / EARLIER / RESULTS).exists()
        for name in (RESULTS, TRACES, RUNTIME) if has_results else ():
            if keeps and (self._folder / name).exists():
                (self._folder / name).move(self._folder / EARLIER / name)
            (self._folder / name).remove()
        return self.saved

    def end(self, is_complete: bool) -> None:
        """Let complete results replace the earlier ones. If a server failed, keep those and what was saved."""
        if not is_complete:
            self.saved.put(_INCOMPLETE, True)
        elif (self._folder / RESULTS).exists():
            self.saved.root.remove()
            earlier = self._folder / EARLIER
            for name in (RESULTS, TRACES, RUNTIME):
                (earlier / name).remove()
            if not earlier.files():
                earlier.remove()
