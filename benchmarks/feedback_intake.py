"""Redaction's false alarms and speed, and intake's speed. Usage: feedback_intake.py BANKING77_TEST_CSV"""

import csv
import sys
import time

from eval_assets import Store, add_feedback
from eval_assets.feedback.redaction import redact

HOSTILE = [
    "a",
    "a@",
    "a.",
    "1",
    "1 ",
    "+1 ",
    "0123 ",
    "4111 ",
    "sk-",
    "eyJ",
    "token ",
    "'",
    "://a:",
    "call 1",
]

with open(sys.argv[1], encoding="utf-8") as file:
    texts = [row["text"] for row in csv.DictReader(file)]
print(f"{sum(redact(text) != text for text in texts)} of {len(texts)} texts altered")

rows = [
    {"input": texts[n % len(texts)], "comment": f"Order #{n:08}, u{n}@example.com", "time": 1_700_000_000 + n}
    for n in range(30_000)
]
store, start = Store.in_memory(), time.process_time()
print(f"{add_feedback(store, 's', rows).added} events added in {time.process_time() - start:.1f} s of CPU")

for unit in HOSTILE:
    seconds = []
    for size in (20_000, 80_000):
        start = time.process_time()
        redact(unit * (size // len(unit)))
        seconds.append(time.process_time() - start)
    print(f"{unit!r} repeated: 20 KB in {seconds[0]:.2f} s, 80 KB in {seconds[1]:.2f} s")
