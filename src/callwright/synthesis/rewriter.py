"""A teacher model as the build's rewriter, for the edits that the offline rules give up on."""

import asyncio
import contextvars
import warnings
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

from callwright import privacy
from callwright.derive.rewriter import AWAITED, Ask, Edit, RemoveValues
from callwright.errors import InputWarning, RowError
from callwright.files.paths import PathLike
from callwright.inference.roles import REPLIES
from callwright.models.endpoint import Endpoint, PendingError
from callwright.models.tasks import gather
from callwright.record import Json
from callwright.synthesis.agents import TEXT, Team, shape
from callwright.synthesis.prompting import Prompts, as_lines

T = TypeVar("T")

_EDITS_A_REQUEST = 16
_EDITED = shape(text=TEXT)


class TeacherRewriter:
    """A ``derive.rewriter.Rewriter``. Use it with ``with``.

    Its replies are stored in ``folder``, so the same build again sends no request and gives the
    same rows. ``team.usage`` and ``team.adaptations`` tell what it asked.
    """

    def __init__(
        self, endpoint: Endpoint, folder: PathLike, prompts: PathLike | None = None
    ) -> None:
        # Which edits come together depends on the replies so far. Asked alone, an edit is the same
        # request in every round of batch files, and so is paid for once.
        self._size = 1 if endpoint.batch else _EDITS_A_REQUEST
        self.team = Team(endpoint, Path(folder) / REPLIES, Prompts(prompts))

    def __enter__(self) -> Self:
        # One loop lasts for all calls, on a thread of its own since the caller may have a loop.
        self._thread, self._loop = ThreadPoolExecutor(1), asyncio.Runner()
        self._run(self.team.__aenter__())
        return self

    def __exit__(self, *raised: Any) -> None:
        with self._thread:
            try:
                self._run(self.team.__aexit__(*raised))
            finally:
                self._thread.submit(self._loop.close).result()

    def rewrite(self, edits: Sequence[Edit]) -> list[str | RowError | None]:
        starts = range(0, len(edits), self._size)
        work = gather(*(self._ask(edits[at : at + self._size]) for at in starts))
        return [text for texts in self._run(work) for text in texts]

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return self._thread.submit(
            self._loop.run, work, context=contextvars.copy_context()
        ).result()

    async def _ask(self, edits: Sequence[Edit]) -> Sequence[str | RowError | None]:
        lines = as_lines({"number": n} | _told(edit) for n, edit in enumerate(edits, 1))
        try:
            answers = await self.team.agent().ask_each(
                "rewrite_edits", _EDITED, len(edits), "", edits=privacy.redact_text(lines)
            )
        except PendingError:
            return [RowError(AWAITED, "the teacher has not answered yet") for _ in edits]
        if failed := [answer for answer in answers if isinstance(answer, RowError)]:
            note = (
                f"Some edits got no answer from the teacher, and make no row: {failed[0].reason}."
            )
            warnings.warn(note, InputWarning, stacklevel=1)
        return [None if isinstance(a, RowError) else a["text"].strip() or None for a in answers]


def _told(edit: Edit) -> Json:
    if isinstance(edit, RemoveValues):
        told = {"text": edit.text, "remove": edit.values, "keep": edit.keep}
        return {"job": "remove_values", "purpose": edit.tool.description} | told
    if isinstance(edit, Ask):
        wanted = {name: edit.tool.properties.get(name, {}) for name in edit.parameters}
        return {"job": "ask", "request": edit.request, "parameters": wanted}
    return {"job": "decline", "request": edit.request}
