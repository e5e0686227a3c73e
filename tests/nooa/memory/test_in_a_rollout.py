import json
from pathlib import Path

AGENT = """
from nooa import Agent
from nooa.memory import MemoryConfig, MemoryManager, MemoryToolsMixin


class Keeper(MemoryToolsMixin, Agent):
    async def solve(self, word: str) -> str:
        MemoryManager.install(self, config=MemoryConfig(enabled=True))
        self.remember(f"note {word}")
        return " ".join(found.content for found in self.recall("note"))
"""


def test_each_confined_rollout_has_a_fresh_memory_with_keywords(nooa_opt, serve):
    Path("agent.py").write_text(AGENT)
    Path("suite.csv").write_text("word,expected\none,note one\ntwo,note two\n")
    model = ["--model", "openai/m", "--api-base", serve(lambda request: "").url, "--price", "openai/m=0,0"]
    done = nooa_opt("eval", "agent.py", "--suite", "suite.csv", *model, "--timeout", 20, "--json")
    assert json.loads(done.stdout)["score"] == 1
    assert not Path(".nooa").exists()
