"""Five kinds of task for one Predict call. The prompt was chosen on the `tuning` items, and is measured on others."""

import csv
import json
import re
from random import Random

import intents

MOST_WORDS = 55  # of a passage or a problem, to keep the run short


def messages(data, tuning, labels):
    """Every label in turn, so that any first part is balanced."""
    with (data / "banking77" / ("train.csv" if tuning else "test.csv")).open(newline="") as file:
        rows = list(csv.reader(file))
    groups = [Random(0).sample([row for row in rows if row[1] == label], 20) for label in labels]
    return [row for rows in zip(*groups, strict=True) for row in rows]


def problems(data, tuning):
    lines = (data / "gsm8k" / ("train_1000.jsonl" if tuning else "test.jsonl")).read_text().splitlines()
    return [row for row in map(json.loads, lines) if len(row["question"].split()) <= MOST_WORDS - 15]


def routing(data, tuning, name):
    rows = messages(data, tuning, intents.SETS[name])
    task = "\n".join([intents.TASK, "", *intents.definitions(name)])
    items = [({"message": text}, label) for text, label in rows]
    return describe(intents.ROLE, "route", task, {"team": f"Literal{list(intents.SETS[name])}"}, items)


def yes_or_no(data, tuning):
    labels = json.loads((data / "banking77/categories.json").read_text())
    random, items = Random(1), []
    for number, (text, label) in enumerate(random.sample(messages(data, tuning, labels), 200)):
        topic = label if number % 2 else random.choice([other for other in labels if other != label])
        items.append(({"message": text, "topic": topic.replace("_", " ")}, topic == label))
    task = "Say whether the message is about the topic."
    return describe("You sort the messages of a bank's customers.", "is_about", task, {"is_about": "bool"}, items)


def reading(data, tuning):
    items = {}
    for row in json.loads((data / "multihop/musique_train.json").read_text()):
        steps = row["question_decomposition"]
        for step in steps:
            question = re.sub(r"#(\d)", lambda found, steps=steps: steps[int(found[1]) - 1]["answer"], step["question"])
            passage = row["paragraphs"][step["paragraph_support_idx"]]["paragraph_text"]
            if len(passage.split()) <= MOST_WORDS + 15 and step["answer"] in passage:
                items[passage] = {"passage": passage, "question": question}, step["answer"]
    task = "Answer the question from the passage, with the shortest span that is enough."
    chosen = list(items.values())[0 if tuning else 1 :: 2]
    return describe("You answer questions about documents.", "answer", task, {"answer": "str"}, chosen)


def extraction(data, tuning):
    texts = [row["question"] for row in problems(data, tuning)[100:] if not re.search(r"\d[.,/:]\d", row["question"])]
    items = [({"text": text}, list(map(int, re.findall(r"\d+", text)))) for text in texts if re.search(r"\d", text)]
    task = "List the numbers that are written in digits in the text, in order."
    return describe("You extract data from text.", "numbers", task, {"numbers": "list[int]"}, items)


def arithmetic(data, tuning):
    rows = problems(data, tuning)[:100]
    items = [({"problem": row["question"]}, int(row["answer"].split("####")[1].replace(",", ""))) for row in rows]
    task = "Solve the problem. Show the working in a few short steps, then give the answer."
    return describe("You solve word problems.", "solve", task, {"working": "str", "answer": "int"}, items)


def describe(role, method, task, outputs, items):
    """The last of `outputs` is scored."""
    return {"role": role, "method": method, "task": task, "outputs": outputs, "items": items}


def is_right(answer, expected):
    if isinstance(answer, str) and isinstance(expected, str):
        answer, expected = (re.sub(r"^the |\W", "", text.lower()) for text in (answer, expected))
    return answer == expected


def load(data, tuning=False):
    return {
        "routing, first intents": routing(data, tuning, "first"),
        "routing, second intents": routing(data, tuning, "second"),
        "yes or no": yes_or_no(data, tuning),
        "reading": reading(data, tuning),
        "extraction": extraction(data, tuning),
        "word problems": arithmetic(data, tuning),
    }
