"""An example of an agent and its tools. Simple rules stand in for a model, so it needs no key."""

import json
import re
from typing import Any


class Shop:
    """The tools, and the orders that they act on. Each episode gets a shop of its own."""

    def __init__(self, vars: dict[str, Any]) -> None:  # a case's `vars` could set up other orders
        self.orders = {
            "A1": {"item": "kettle", "status": "open"},
            "B2": {"item": "lamp", "status": "shipped"},
        }

    def find_order(self, order_id: str) -> dict[str, str]:
        return dict(self.orders.get(order_id, {"status": "unknown"}))

    def cancel_order(self, order_id: str) -> dict[str, str]:
        self.orders[order_id]["status"] = "cancelled"
        return self.find_order(order_id)

    def state(self) -> dict[str, Any]:
        """Give what a case's `expected_state` is compared with."""
        return self.orders


def answer(input: str | list[dict[str, Any]], vars: dict[str, Any]) -> dict[str, Any]:
    """Serve one request, and return the answer, the conversation and the final state."""
    shop = Shop(vars)
    # In a case with a `goal`, the input is the conversation so far.
    messages: list[dict[str, Any]] = [{"role": "user", "content": input}] if isinstance(input, str) else input
    request = " ".join(message["content"] for message in messages if message["role"] == "user")

    def use(tool: str, **arguments: str) -> Any:
        result, call_id = getattr(shop, tool)(**arguments), f"call_{len(messages)}"
        function = {"name": tool, "arguments": json.dumps(arguments)}
        call = {"id": call_id, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)})
        return result

    replies = []
    for order_id in re.findall(r"\b[A-Z]\d+\b", request):
        order = use("find_order", order_id=order_id)
        if "cancel" in request.lower() and order["status"] == "open":
            order = use("cancel_order", order_id=order_id)
        replies.append(f"Order {order_id} is {order['status']}.")
    output = " ".join(replies) or "What is your order's id?"
    messages.append({"role": "assistant", "content": output})
    return {"output": output, "messages": messages, "state": shop.state()}
