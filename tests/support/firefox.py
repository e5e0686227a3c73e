"""Drives headless Firefox through WebDriver BiDi. Playwright can drive only its own build of Firefox."""

import asyncio
import itertools
import re
import shutil
import subprocess
from contextlib import asynccontextmanager

import aiohttp

FIREFOX = shutil.which("firefox-esr")
OFFLINE = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'
_VISIBLE = "x.checkVisibility()"


@asynccontextmanager
async def firefox(profile):
    """`profile` is an empty folder."""
    (profile / "user.js").write_text(OFFLINE)
    options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    process = await asyncio.create_subprocess_exec(FIREFOX, *options, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    try:
        said = await process.stderr.readuntil(b"BiDi listening on ") + await process.stderr.readline()
        address = re.search(r"ws://\S+", said.decode())[0]
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{address}/session") as socket:
            tab = Tab(socket)
            await tab.send("session.new", capabilities={})
            tab.context = (await tab.send("browsingContext.create", type="tab"))["context"]
            await tab.send("session.subscribe", events=["log.entryAdded"], contexts=[tab.context])
            yield tab
    finally:
        process.terminate()
        await process.wait()


class Tab:
    """`faults` gathers the page's errors."""

    def __init__(self, socket):
        self.socket, self.context, self.faults, self._numbers = socket, None, [], itertools.count()

    async def send(self, method, **params):
        await self.socket.send_json({"id": next(self._numbers), "method": method, "params": params})
        while (message := await self.socket.receive_json())["type"] == "event":
            if message["params"]["level"] == "error":
                self.faults.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    async def do(self, method, **params):
        return await self.send(method, context=self.context, **params)

    async def until(self, expression):
        """Its value, once that is true."""
        for _ in range(600):
            asked = {"expression": expression, "target": {"context": self.context}, "awaitPromise": True}
            if value := (await self.send("script.evaluate", **asked)).get("result", {}).get("value"):
                return value
            await asyncio.sleep(0.05)
        raise AssertionError(f"This never came true: {expression}. The page's errors: {self.faults}")

    async def reload(self):
        """Firefox may answer while the old page is still there, and a step that follows would race with the reload."""
        await self.until("window.isOld = true")
        await self.do("browsingContext.reload", wait="complete")
        await self.until("!window.isOld && 'ready' in document.body.dataset")

    async def shows(self, selector, text):
        await self.until(
            f"[...document.querySelectorAll({selector!r})].some(x => {_VISIBLE} && x.innerText.includes({text!r}))"
        )

    async def click(self, selector):
        """With the mouse, on the middle of the last visible match."""
        x, y = await self.until(f"""(x => {{
            x.scrollIntoView({{ block: "center" }});
            const box = x.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }})([...document.querySelectorAll({selector!r})].findLast(x => {_VISIBLE}))""")
        move = {"type": "pointerMove", "x": round(x["value"]), "y": round(y["value"])}
        actions = [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        await self.do("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])
