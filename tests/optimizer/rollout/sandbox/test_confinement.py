"""What a candidate cannot do under default settings. Every target is a dummy that the test set up."""

import asyncio
import os
import socket
from pathlib import Path

import pytest

from nooa_opt.rollout.sandbox.interpreter import folder_of
from tests.support.workers import agent, run, says

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_it_can_use_libraries_threads_and_its_own_folder(workers):
    body = """
        import shutil, sqlite3, tempfile, yaml
        Path("a").write_text("x: 1")
        shutil.copy2("a", tempfile.mkdtemp())
        sqlite3.connect("db").execute("create table t (x)")
        return await asyncio.to_thread(yaml.safe_load, Path("a").read_text())
    """
    assert (await run(workers, agent(body))).answer == {"x": 1}


async def test_reading_outside_names_the_option(workers, tmp_path):
    (tmp_path / "notes.txt").write_text("dummy")
    result = await run(workers, agent(f"return open({str(tmp_path / 'notes.txt')!r}).read()"))
    assert result.denied and f"--allow-read {tmp_path / 'notes.txt'}" in result.error


@pytest.mark.parametrize("package", ["arckit", "nooa_tasks"])
async def test_packaged_answers_cannot_be_read(workers, package):
    file = max(Path(folder_of(package)).rglob("*.*"), key=lambda file: file.stat().st_size)
    result = await run(workers, agent(f"return open({str(file)!r}, 'rb').read(1)"))
    assert result.denied and "answers" in result.error


@pytest.mark.parametrize(
    "change",
    ["open(p, 'w')", "os.remove(p)", "os.truncate(p, 0)", "os.chmod(p, 0)", "os.utime(p, (0, 0))", "os.link(p, 'a')"],
)
async def test_a_file_outside_cannot_be_changed(workers, tmp_path, change):
    (file := tmp_path / "mine").write_text("dummy")
    before = file.stat()
    result = await run(workers, agent(f"p = {str(file)!r}; print('tried'); {change}"))
    assert result.output == "tried\n" and file.stat() == before


async def test_connecting_names_the_option(workers):
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"import urllib.request as r; r.urlopen('http://127.0.0.1:{server.getsockname()[1]}')"
        result = await run(workers, agent(body))
    assert result.denied and "--allow-net" in result.error


@pytest.mark.parametrize("start", ["subprocess.run(['true'])", "os.system('true')", "os.fork()"])
async def test_starting_a_program_names_the_option(workers, start):
    result = await run(workers, agent(start))
    assert result.denied and "--allow-exec" in result.error


async def test_the_kernel_refuses_what_goes_around_python(workers):
    body = """
        libc = ctypes.CDLL(None)
        pair = (ctypes.c_int * 2)()
        sockets = [libc.socket(family, socket.SOCK_STREAM, 0) for family in (socket.AF_INET, socket.AF_UNIX)]
        return [*sockets, libc.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM, 0, pair), libc.fork()]
    """
    assert (await run(workers, agent(body))).answer == [-1] * 4


@pytest.mark.parametrize("reach", ["os.kill({}, 0)", "open('/proc/{}/environ')", "open('/proc/{}/cmdline')"])
async def test_the_optimizer_and_the_fork_server_are_out_of_reach(workers, reach):
    server = (await run(workers, agent("return os.getppid()"))).answer
    for pid in (os.getpid(), server):
        assert "PermissionError" in (await run(workers, agent(reach.format(pid)))).error


async def test_keys_are_absent_and_the_message_names_the_option(workers):
    assert not any("KEY" in name for name in (await run(workers, agent("return list(os.environ)"))).answer)
    result = await run(workers, agent("return os.environ['SEARCH_TOKEN']"))
    assert result.denied and "--allow-env SEARCH_TOKEN" in result.error


async def test_it_inherits_no_descriptor_of_the_servers(workers):
    head = "open_now = [fd for fd in range(3, 200) if ctypes.CDLL(None).fcntl(fd, 1) >= 0]"
    assert (await run(workers, agent("return len(open_now)", head))).answer <= 2  # its link and the null device


async def test_nothing_carries_over_to_the_next_rollout(workers):
    first = await run(workers, agent("nooa.mark = 1; Path('mark').touch(); return os.getcwd()"))
    second = await run(workers, agent("return [hasattr(nooa, 'mark'), os.listdir()]"))
    assert second.answer == [False, []] and not Path(first.answer).exists()


async def test_a_rollout_cannot_see_into_one_beside_it(workers):
    seen = []

    async def meanwhile(request):
        folder = request["messages"][0]["content"]
        attempts = (f"open('{folder}/mark')", f"open('{folder}/new', 'w')", f"os.listdir('{folder}/..')")
        seen.extend(await asyncio.gather(*(run(workers, agent(attempt)) for attempt in attempts)))
        return says("ok")

    body = "Path('mark').touch(); await self.llm.acall([{'role': 'user', 'content': os.getcwd()}])"
    await run(workers, agent(body), model=meanwhile)
    assert ["PermissionError" in result.error for result in seen] == [True] * 3


@pytest.mark.parametrize(
    ("body", "feedback"),
    [
        ("os._exit(3)", "exited with status 3"),
        ("sys.exit('bye')", "SystemExit: bye"),
        ("ctypes.string_at(0)", "Segmentation fault"),
        ("return bytearray(1 << 30)", "400 MB of memory"),
        ("import mmap; m = mmap.mmap(-1, 500 << 20); m[::4096] = bytes(128_000); time.sleep(99)", "400 MB of memory"),
        ("while True: print('x' * 100_000)", "printed more than 16 MB"),
        ("f = open('big', 'wb'); f.seek(1 << 30); f.write(b'x'); f.flush()", "1024 MB to disk"),
        ("return 'x' * (33 << 20)", "32 MB as JSON"),
        ("return object()", "no JSON form"),
        ("return await self.run()", "Error"),
    ],
)
async def test_a_runaway_fails_alone_with_feedback(workers, body, feedback):
    bad, good = await asyncio.gather(run(workers, agent(body)), run(workers, agent("return 1")))
    assert feedback in bad.error and not bad.denied and len(bad.output) < 40_000
    assert good.answer == 1


@pytest.mark.parametrize(
    ("limit", "body", "feedback"),
    [
        ("MAX_DISK_BYTES", "for n in range(9): Path(str(n)).write_bytes(b'x' * 4096)", "to disk"),
        ("MAX_DISK_BYTES", "import tempfile; f = tempfile.TemporaryFile(); f.write(b'x' * 99_999)", "to disk"),
        ("MAX_FILES", "for n in range(30): Path(str(n)).touch()", "20 files"),
        ("MAX_TASKS", "import _thread; [_thread.start_new(time.sleep, (99,)) for _ in range(25)]", "20 processes"),
    ],
)
async def test_many_small_things_add_up(workers, monkeypatch, limit, body, feedback):
    monkeypatch.setattr(f"nooa_opt.rollout.sandbox.usage.{limit}", 20)
    assert feedback in (await run(workers, agent(body + "\ntime.sleep(99)"))).error
