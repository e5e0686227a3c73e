import pytest

from nooa.tools import TodoManager


def test_an_item_is_blocked_until_its_dependencies_are_done():
    todos = TodoManager()
    build = todos.add("Build")
    ship = todos.add("Ship", deps=[build.id])
    assert todos.status() == "t1 [open] Build\nt2 [blocked] Ship (needs t1)"
    todos.done(build.id)
    assert todos.list_todos("open") == [ship]
    todos.reopen(build.id)
    assert todos.list_todos("blocked") == [ship]
    assert todos.remove(build.id)
    assert todos.list_todos("open") == [ship]


def test_cycles_and_unknown_names_are_refused_and_change_nothing():
    todos = TodoManager()
    first = todos.add("First")
    second = todos.add("Second", deps=[first.id])
    with pytest.raises(ValueError, match="wait for each other"):
        todos.add_dep(first.id, second.id)
    with pytest.raises(ValueError, match="'t9'"):
        todos.add("Third", deps=["t9"])
    with pytest.raises(ValueError, match="'finished'"):
        todos.update(first.id, title="Changed", status="finished")
    with pytest.raises(TypeError, match="'titel'"):
        todos.update(first.id, titel="Changed")
    assert todos.status() == "t1 [open] First\nt2 [blocked] Second (needs t1)"
    assert todos.done("t9") is None


def test_items_hold_live_values_and_comments():
    todos, rows = TodoManager(), [1]
    item = todos.add("Check", rows=rows)
    todos.set_var(item.id, "seen", 0)
    todos.comment(item.id, "half done")
    assert todos.get_var(item.id, "rows") is rows
    assert todos.get_var(item.id, "seen") == 0
    assert [comment.body for comment in todos.comments(item.id)] == ["half done"]
