import socket
from pathlib import Path

import pytest

from tests.support.workers import alive, write

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture
def shell(workers):
    Path("work").mkdir()
    return lambda script, timeout=60, **more: workers.command(
        ["bash", "-c", script], folder="work", timeout=timeout, **more
    )


async def test_it_gives_the_status_and_the_output(shell):
    done = await shell("cat > kept; echo out; echo err >&2; yes | head -1; exit 4", stdin="given")
    assert (done.status, done.output, done.stopped) == (4, "out\nerr\ny\n", None)
    assert Path("work/kept").read_text() == "given"


async def test_usual_tools_work(shell):
    if "ran" not in (await shell("touch probe; chmod +x probe; test -x probe && echo ran")).output:
        pytest.skip("this system allows no user namespaces")
    write({"work/m.py": "import multiprocessing, pydantic\nmultiprocessing.Lock()\nprint(1)"})
    done = await shell(
        "printf '#!/bin/sh\\necho ran' > s && chmod +x s && ./s && mkdir d && mv s d && tar cf t d && rm -r d"
        " && tar xf t && git init -q . && git add d && python -m m"
    )
    assert (done.status, done.output) == (0, "ran\n1\n")


async def test_it_reaches_only_its_folder_and_what_it_is_given(shell, tmp_path):
    write({"given/a": "open", "other": "closed"})
    before = Path("given/a").stat()
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]} && echo connected"
        script = f"cat ../given/a ../other; echo x > ../given/a; chmod 0 ../given/a; touch ../new; {connect}"
        done = await shell(f"exec 2> /dev/null; {script}", read=["given"])
    after = Path("given/a").stat()
    assert done.output == "open" and not Path("new").exists()
    assert (after.st_mode, after.st_mtime_ns) == (before.st_mode, before.st_mtime_ns)


@pytest.mark.parametrize(("rest", "timeout"), [("", 60), ("sleep 99", 1)])
async def test_no_process_is_left(shell, rest, timeout):
    done = await shell(f"(setsid sleep 99 & echo $!); {rest}", timeout)
    assert not alive(int(done.output)) and done.timed_out == bool(rest)


async def test_long_output_keeps_its_head_and_tail(shell):
    output = (await shell("seq 100000")).output
    assert output.startswith("1\n2\n") and output.endswith("100000\n") and "bytes left out" in output


async def test_a_missing_program_is_named(workers):
    done = await workers.command(["no-such-program"], folder=".", timeout=60)
    assert done.status == 127 and "no-such-program" in done.output
