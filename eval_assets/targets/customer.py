"""The simulated customer: a model that pursues a case's goal, one turn at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from eval_assets.core.cases import STOP, Case, Message, message_text

INSTRUCTIONS = f"""\
You play a customer who is writing to a company's assistant. Write only the customer's next message, and keep it short.
Pursue the goal below. Give a detail from it when the assistant needs it, and invent no fact that it lacks.
When the goal is met, or it is clear that it will not be, reply with {STOP} and nothing else."""
GREETING = "Hello. How can I help you?"  # many chat templates want the other side to begin


@dataclass(frozen=True)
class Customer:
    """All that versions a customer."""

    model: dict[str, Any]
    max_turns: int
    persona: str = ""  # for cases that have none
    # Kept in the snapshot, so that a run replays after a release rewords them.
    instructions: str = INSTRUCTIONS

    def messages(self, case: Case, conversation: Sequence[Message]) -> list[Message]:
        """Show a conversation as its customer saw it: only the words, and with the roles swapped."""
        persona = case.persona or self.persona
        system = f"{self.instructions}\n\nGoal:\n{case.goal}" + (
            f"\n\nWho you are:\n{persona}" if persona else ""
        )
        seen: list[Message] = [{"role": "system", "content": system}, {"role": "user", "content": GREETING}]
        for message in conversation:
            role = {"user": "assistant", "assistant": "user"}.get(message["role"])
            if role == seen[-1]["role"]:
                seen[-1]["content"] = f"{seen[-1]['content']}\n\n{message_text(message)}".strip()
            elif role:
                seen.append({"role": role, "content": message_text(message)})
        return [{**message, "content": message["content"] or "(no reply)"} for message in seen]
