"""Judges with known habits, to stand behind the loopback server."""

import json
import random

from eval_assets_tests.support.project import help_desk, section, verdict

LABELS = "labels/support.jsonl"


def judged_by(judge, bot=help_desk):
    return lambda request: judge(request) if request.model.startswith("grader") else bot(request)


def pointwise(passes):
    return lambda request: verdict(passes(section(request, "answer")))


def pairwise(merit):
    def reply(request):
        first, second = (merit(section(request, f"answer-{side}")) for side in "AB")
        return winner("A" if first > second else "B" if second > first else "tie")

    return reply


def winner(name):
    return json.dumps({"reason": "as the rubric says", "winner": name})


def flipping(share, seed):
    chance = random.Random(seed)
    return pointwise(lambda answer: ("rude" not in answer) != (chance.random() < share))


def wordy(request):
    """The help desk, which pads every answer when its prompt says so."""
    return help_desk(request) + " Let me say a great deal more about that." * 3 * ("Pad" in request.text)


def labels(count, wrong, **fields):
    """Half pass and half fail. The help desk's judge disagrees with the first `wrong` of them."""
    return [
        {
            "input": f"sample {n}",
            "output": "How rude." if (n % 2 == 0) != (n < wrong) else "Gladly.",
            "label": "fail" if n % 2 == 0 else "pass",
            **fields,
        }
        for n in range(count)
    ]


def with_labels(project, rows, **judge):
    project.write_jsonl(LABELS, rows)
    project.configure(judge={**project.suite["judge"], "labels": LABELS, **judge})
