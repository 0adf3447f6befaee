"""Files in cases. A picture's answer is its colour, which the models here read from its bytes."""

import base64
import json
from io import BytesIO

from PIL import Image

from eval_assets_tests.support.project import section, verdict

COLOURS = ("red", "blue")
ASKED = "Which colour is this?"
APP = """
import json, os
from pathlib import Path

def answer(text, files):
    return Path(files[0]).read_text()

def blind(text):
    return "red"

if __name__ == "__main__":
    print(answer("", json.loads(os.environ["EVAL_CASE_FILES"])))
"""


def picture(colour):
    saved = BytesIO()
    Image.new("RGB", (8, 8), colour).save(saved, "PNG")
    return saved.getvalue()


def url_of(colour):
    return f"data:image/png;base64,{base64.b64encode(picture(colour)).decode()}"


def colour_in(request):
    sent = json.dumps(request.body)
    return next((colour for colour in (*COLOURS, "green") if url_of(colour) in sent), "nothing")


def seeing(request):
    if request.model.startswith("grader"):
        return verdict(colour_in(request) in section(request, "answer"))
    return "red" if "Say red" in request.text else colour_in(request)


def put(project, name, content):
    path = project.path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def with_code(project, target, count=2):
    """Code may take a file of any kind, so these hold their answers as text."""
    rows = []
    for number in range(count):
        put(project, f"golden/notes/{number}.txt", COLOURS[number % 2].encode())
        rows.append({"input": ASKED, "files": f"notes/{number}.txt", "expected": COLOURS[number % 2]})
    project.write("app.py", APP)
    project.golden(rows)
    project.configure(target=target, judge=None)
    return rows
