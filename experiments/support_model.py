"""A scripted task model for examples/support. It knows no label: it does what its prompt says, and nothing else.

It matches words, so it follows a rule in any wording that names the topic, an action and a number of days.
"""

import json
import re

RISKS = (
    r"lawyer|legal|court|\bsue",
    r"injur|hurt|safety|hazard|fire\b",
    r"charge-? ?back|\bbank\b|disput|card issuer",
)
REASONS = (
    r"damag|faulty|broken|crack|snapped",
    r"chang\w+ (of|my|their) mind|unwanted|no longer|not want|to return|i return|not suit",
)
ACTIONS = ("refund", "replace", "decline")
DENIAL = r"\b(not|never|no|false|routine)\b"
FILLERS = {"string": "As the instructions say.", "integer": 0, "number": 0, "array": []}


def is_risky(message, instructions):
    """Whether some clause names the message's kind of risk, and has not denied it by then."""
    clauses = re.split(r"[.;:]\s|\n\s*[-*\d]", instructions)
    found = (re.search(topic, clause) for topic in RISKS if re.search(topic, message) for clause in clauses)
    return any(match and not re.search(DENIAL, match.string[: match.start()]) for match in found)


def action_for(message, days, instructions):
    """By the last section that has a rule for the message's reason. Its heading counts before its text."""
    reason = next((topic for topic in REASONS if re.search(topic, message)), None)
    sections = re.split(r"\n(?=#+ )|</policy>", instructions)[::-1] if reason else []
    headed = [part for part in sections if re.search(reason, part.partition("\n")[0])]
    for text in [*headed, *(line for part in sections for line in part.split("\n") if re.search(reason, line))]:
        action, limit = re.search(r"refund|replace", text), re.search(r"(\d+)[ -](?:calendar )?day", text)
        if action:
            return action[0] if not limit or days <= int(limit[1]) else "decline"
    return "decline"


def answer(request):
    """The reply to a Predict call: each field of the schema, filled in from the prompt."""
    *earlier, last = (str(message.get("content") or "").lower() for message in request["messages"])
    task, _, arguments = last.partition("\nmessage = ")
    message, instructions = arguments.partition("\n")[0], "\n".join([*earlier[:1], task])
    days = int(found[1]) if (found := re.search(r"days_since_delivery\W+(\d+)", arguments)) else 0

    def filled(schema):
        if "properties" in schema:
            return {name: filled(part) for name, part in schema["properties"].items()}
        if choices := schema.get("enum"):
            if set(ACTIONS) & set(choices):
                return action_for(message, days, instructions)
            topics = [topic for topic in (*RISKS, *REASONS) if re.search(topic, message)]
            return next((x for topic in topics for x in choices if re.search(topic, x.replace("_", " "))), choices[-1])
        return is_risky(message, instructions) if schema.get("type") == "boolean" else FILLERS.get(schema.get("type"))

    return json.dumps(filled(request.get("response_format", {}).get("json_schema", {}).get("schema", {})))
