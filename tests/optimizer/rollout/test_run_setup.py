from pathlib import Path

import pytest

from nooa.local import client, weights
from nooa_opt.errors import BadInput
from nooa_opt.progress import Progress
from nooa_opt.rollout.agent_file import read_agent, refuse_secrets
from nooa_opt.rollout.run_setup import open_setup
from nooa_opt.search.evolve import evolve
from nooa_opt.settings import Settings
from tests.support.suites import agent, settings_for, write
from tests.support.worlds import AGENTS

KEY = "dummy0123456789dummy0123456789"


@pytest.fixture(autouse=True)
def _cases():
    write("a.csv", "text,language,expected\n" + "".join(f"case {n},fr,x\n" for n in range(12)))


def test_a_seed_agent_that_is_not_there_names_the_command_that_writes_it():
    with pytest.raises(BadInput, match="`nooa-opt init arc`"):
        read_agent("agents/research.py")


@pytest.mark.parametrize(
    "line",
    [
        f"make(api_key='{KEY}')",
        f"SEARCH = 'sk-{KEY}'",
        "DB = 'postgres://me:dummy123@db/x'",
        f"K = 'own{KEY}'",
        f"H = {{'Authorization': 'Bearer {KEY}'}}",
        f"H = {{'Authorization': 'Token {KEY}'}}",
        f"# was api_key='{KEY}'",
        f"U = f'https://a.example?q={{q}}&key={KEY}'",
        f"'Use sk-{KEY} for this.'",
    ],
)
def test_a_secret_in_the_agent_file_is_found_and_not_repeated(line):
    with pytest.raises(BadInput, match="line 2 holds a key") as refusal:
        refuse_secrets("agent.py", f"import nooa\n{line}\n", [f"own{KEY}", None])
    assert "dummy" not in str(refusal.value)


def test_placeholders_and_other_long_words_are_no_secrets():
    harmless = (
        "make('openai/llama-3.3-70b-instruct', api_key='sk-no-key-required', api_base='http://localhost:8000/v1')"
    )
    for source in (harmless, *map(Path.read_text, AGENTS.glob("*.py"))):
        refuse_secrets("agent.py", source, ["sk-no-key-required"])


async def test_an_agent_file_with_a_key_reaches_neither_the_reflector_nor_the_store(serve):
    agent("(self, text: str) -> str", "return text", head=f"API_KEY = '{KEY}'")
    server = serve(lambda _: "No idea.")
    with pytest.raises(BadInput, match="holds a key"):
        await evolve(settings_for("a.csv", server), Progress())
    assert not server.requests and not Path(".nooa-opt").exists()


async def test_a_parameter_that_no_column_fills_is_named():
    agent("(self, text: str, lang: str = 'en') -> str", "return text")
    async with open_setup(settings_for("a.csv")) as setup:
        assert "No task has a value for 'lang', so A.run uses its default." in setup.notes


async def test_the_embedded_model_is_loaded_before_any_rollout_and_one_that_cannot_be_is_bad_input(monkeypatch):
    loaded = []

    async def complete(request):
        if request["model"] == "local/broken.gguf":
            raise weights.LocalModelError("It stopped with status 1.")
        loaded.append(request["model"])

    monkeypatch.setattr(weights, "fetch", Path)
    monkeypatch.setattr(client, "complete", complete)
    agent("(self, text: str) -> str", "return text")
    async with open_setup(Settings(agent="agent.py", suite="a.csv", model=("local",), reflector="local/135M")):
        assert loaded == ["local", "local/135M"]
    with pytest.raises(BadInput, match=r"broken\.gguf cannot be loaded\. It stopped"):
        async with open_setup(Settings(agent="agent.py", suite="a.csv", model=("local/broken.gguf",))):
            pass


async def test_a_run_is_not_resumed_after_a_local_module_has_changed(serve):
    agent("(self, text: str) -> str", "return prompts.ANSWER", head="import prompts")
    write("prompts.py", "ANSWER = 'y'")
    settings = settings_for("a.csv", serve(lambda _: "No idea."), max_rollouts=20, operator=("reflect",))
    await evolve(settings, Progress())
    write("prompts.py", "ANSWER = 'x'")
    with pytest.raises(BadInput, match=r"the agent's module prompts\.py has changed"):
        await evolve(settings, Progress(), resume=True)


@pytest.mark.parametrize(
    "client",
    [
        "get_llm_client('openai/own', api_base=os.environ['OWN_URL'], api_key=os.environ['OWN_KEY'])",
        "get_llm_client('openai/own', base_url=f\"{os.environ['OWN_URL']}\", api_key=KEY)",
    ],
)
@pytest.mark.parametrize(
    ("file", "module", "statement"),
    [
        ("agent.py", "config.py", "from config import llm"),
        ("agents/a.py", "config.py", "from config import llm"),
        ("shop/a.py", "shop/config.py", "from shop.config import llm"),
    ],
)
async def test_a_local_modules_endpoint_and_key_reach_the_broker_and_not_the_worker(
    monkeypatch, client, file, module, statement
):
    route = {"api_base": "http://127.0.0.1:1/v1", "api_key": KEY}
    monkeypatch.setenv("OWN_URL", route["api_base"])
    monkeypatch.setenv("OWN_KEY", KEY)
    write("shop/__init__.py", "")
    write(module, f"import os\nfrom nooa.unifiedllm import get_llm_client\nKEY = os.environ['OWN_KEY']\nllm = {client}")
    head = f"{statement}\nimport os\nassert os.getenv('OWN_KEY') != {KEY!r}"
    write(file, Path(agent("(self, text: str) -> str", "return text", head)).read_text())
    async with open_setup(Settings(agent=file, suite="a.csv", price=("openai/own=1,2",))) as setup:
        assert setup.models.routes == {"openai/own": route}
