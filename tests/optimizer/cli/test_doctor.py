from pathlib import Path

from tests.support.command import command
from tests.support.standins import Answer, Code
from tests.support.standins.base import require
from tests.support.standins.chat import MistralOnVllm
from tests.support.standins.shapes import every_move


class TextOnly(MistralOnVllm):
    def answer(self, request):
        require("image_url" not in str(request), "This model takes no images.")
        if "Say OK." in str(request):
            self.moves.appendleft(Code("pass"))
        return super().answer(request)


def examine(moves, status):
    with TextOnly() as server:
        server.will(*moves)
        model = ["--model", server.model, "--api-base", server.url, "--price", f"{server.model}=3,15"]
        findings = command("doctor", "--call", *model, "--json", status=status).json["findings"]
    return [(each["ok"], each["detail"]) for each in findings if each["subject"].startswith("shape")]


def test_a_model_that_takes_no_images_is_told_so_and_is_healthy():
    (_, images), (_, total) = examine(every_move(), status=0)
    assert "fails images: " in images and "takes no images" in images
    assert "passed 12 of 13 kinds of request, for $0.0" in total


def test_a_distorted_result_is_named_and_the_models_code_stays_in_the_sandbox(tmp_path):
    moves = [Answer({}) if move == Answer({"nail": 2}) else move for move in every_move()]
    moves.insert(10, Code(f"open({str(tmp_path / 'escaped')!r}, 'w')"))
    (ok, detail), *_ = examine(moves, status=1)
    assert not ok and detail.endswith("fails -> dict[str, int]: Expected {'nail': 2}, got {}.")
    assert not (tmp_path / "escaped").exists()


def test_the_trial_ends_at_the_budget():
    Path("pyproject.toml").write_text("[tool.nooa-opt]\nbudget = 0.02\n")
    *_, (ok, detail), _ = examine(every_move(), status=1)
    assert not ok and "not tried" in detail
