import re
from pathlib import Path

import pytest

from nooa.unifiedllm import transport
from tests.support.doc_examples import run_page
from tests.support.model_server import cell, prompt_of, value

PAGES = sorted((Path(__file__).parents[2] / "docs").glob("runtime*.md"))
# By the last of these phrases that a request holds.
REPLIES = {
    "I want my money back": value("refund"),
    "Add up the payments, which": cell("return_result(self.in_euros(sum(payments)))"),
    "Quote the words": '{"text": "in thirty days"}',
    "Copy the words exactly": '{"text": "within 30 days"}',
    "Add tax": cell("prices[:] = [price * (1 + TAX) for price in prices]\nreturn_result()"),
    "Reply to the customer": value("Refunds take five days."),
    "whether this is spam": value(True),
    "Summarize this history": "They asked again.",
    "Tidy the files": cell("files.clear()\nreturn_result(0)"),
    "not approved": cell("return_result(len(files))"),
    "How many legs": "8",
}


class Scripted(transport.Transport):
    async def send(self, request):
        reply = REPLIES[max(REPLIES, key=prompt_of(request).rfind)]
        message = {"content": reply} if isinstance(reply, str) else reply
        return {"message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop", "usage": None}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
async def test_the_examples_print_what_their_comments_say(page, monkeypatch, capsys):
    monkeypatch.setattr(transport, "_current", Scripted())
    await run_page(page)
    promised = re.findall(r"^ {0,4}print\(.*\)  # (.*)$", page.read_text(), re.MULTILINE)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised
