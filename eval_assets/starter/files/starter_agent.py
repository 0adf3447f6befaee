"""An example of a target. Point evals.yaml at your own function, and delete this file."""

ANSWERS = {
    "return": "You can return an item within 30 days.",
    "shipping": "Shipping is free on orders over $50.",
    "password": "Choose Forgot password on the sign-in page.",
}


def answer(question: str) -> str:
    for topic, reply in ANSWERS.items():
        if topic in question.lower():
            return reply
    return "I can't help with that."
