"""The settings of the benchmarks that hold whole conversations, and so need a user."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from callwright.errors import CallwrightError
from callwright.models.endpoint import Endpoint
from callwright.record import Json

EPISODES, TAU2 = "episodes", "tau2"

_MAX_STEPS = {EPISODES: 30, TAU2: 200}


@dataclass(frozen=True, slots=True)
class Dialogue:
    bench: str
    environments: Sequence[str]
    tasks: str | None
    max_steps: int | None
    user_model: str | None
    user_base_url: str | None
    user_api_key_env: str | None

    def __post_init__(self) -> None:
        self._only((EPISODES,), {"--environment": self.environments, "--tasks": self.tasks})
        server = {
            "--user-base-url": self.user_base_url,
            "--user-api-key-env": self.user_api_key_env,
        }
        both = {"--max-steps": self.max_steps, "--user-model": self.user_model}
        self._only((EPISODES, TAU2), both | server)
        if any(server.values()) and not self.user_model:
            raise CallwrightError("The user's server is named, and its model is not: --user-model.")
        if self.max_steps is not None and self.max_steps < 1:
            raise CallwrightError("max_steps must be 1 or more.")

    @property
    def steps(self) -> int:
        return self.max_steps or _MAX_STEPS[self.bench]

    def user(self, agent: Endpoint) -> Endpoint | None:
        """Who plays the user. tau2 has no script, so there the agent's model does by default."""
        if not self.user_model and self.bench != TAU2:
            return None
        named = agent.for_role("user", self.user_model) if self.user_model else agent
        return replace(
            named,
            base_url=self.user_base_url or named.base_url,
            # A key that was named for one server is not sent to another.
            api_key_env=self.user_api_key_env
            or (None if self.user_base_url else named.api_key_env),
            temperature=0.0,
            max_tokens=None if self.user_model else agent.max_tokens,
            extra={} if self.user_model else agent.extra,
        )

    def stored(self, user: Endpoint | None) -> Json:
        """What a run keeps. It has no environment's path, as a stored name never loads code."""
        if self.bench not in _MAX_STEPS:
            return {}
        played = {"user_model": user.model, "user_base_url": user.address} if user else {}
        return {"max_steps": self.steps} | played

    def _only(self, benches: tuple[str, ...], flags: Json) -> None:
        if self.bench not in benches and (given := [flag for flag in flags if flags[flag]]):
            raise CallwrightError(
                f"{given[0]} is for {' and '.join(benches)}, not {self.bench}. Leave it out."
            )
