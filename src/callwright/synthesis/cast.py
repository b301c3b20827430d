"""The models of a run. They share one budget, and the run's folder remembers their replies."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Self

from callwright.models.client import Client, Meter
from callwright.models.endpoint import Endpoint, Usage
from callwright.synthesis.asking import Agent
from callwright.synthesis.prompting import Prompts

REPLIES = "replies.jsonl"


class Cast:
    """``roles`` gives a role its own model, as ``NAME`` or ``NAME@URL``. Use ``async with``."""

    def __init__(
        self,
        endpoint: Endpoint,
        folder: Path,
        prompts: Prompts,
        roles: Mapping[str, str | None] | None = None,
    ) -> None:
        self.endpoint = endpoint
        self.prompts = prompts
        self.meter = Meter()
        self._clients = {"": Client(endpoint, folder / REPLIES, self.meter)}
        self._models: dict[str, str] = {}
        for role, given in (roles or {}).items():
            own = endpoint.for_role(role, given or endpoint.model)
            self._models[role] = own.model
            if own.base_url != endpoint.base_url:
                self._clients[role] = Client(own, folder / f"{role}.{REPLIES}", self.meter)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            for client in self._clients.values():
                await stack.enter_async_context(client)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def halt(self, reason: str) -> None:
        """When one model cannot go on, what the others write could not be used."""
        for client in self._clients.values():
            client.halt(reason)

    def agent(self, role: str = "") -> Agent:
        """The role's model, or the run's own."""
        model = self._models.get(role, self.endpoint.model)
        client = self._clients.get(role, self._clients[""])
        return Agent(client, model, self.prompts, greedy=role == "judge")

    @property
    def usage(self) -> Usage:
        return Usage.total(client.usage for client in self._clients.values())
