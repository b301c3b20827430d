"""How the summaries of ``synth`` and ``improve`` end."""

from typing import TYPE_CHECKING

from callwright.cli.console import say, say_rejects, spending
from callwright.cli.next_step import say_next, unused
from callwright.counts import in_a_line

if TYPE_CHECKING:
    from callwright.synthesis.running import Account


def say_account(account: "Account", turns: str, stopped: str | None) -> None:
    """``turns`` names the turns that were counted; ``stopped`` says why the run gave up."""
    from callwright.synthesis.folder import RECORDS, REJECTS, TURNS

    folder = account.output
    say_rejects(account.rejected, folder / REJECTS)
    if account.turns:
        say(f"{turns}: {in_a_line(account.turns)}; see {folder / TURNS}")
    say(spending(account.usage))
    if account.ending == "budget":
        say("The token budget is spent. The same command goes on, and may spend as much again.")
    elif stopped:
        commonest = next(iter(account.rejected), None)
        say(f"{stopped} The commonest reason is {commonest}." if commonest else stopped)
    if "server_error" in account.rejected | account.turns:
        say("The same command asks again for what the server failed to answer.")
    if account.kept:
        say_next("build", folder / RECORDS, "-o", unused("out"))
