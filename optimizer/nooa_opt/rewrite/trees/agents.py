"""Finds the agent's methods across its files."""

from nooa_opt.rewrite.syntax.members import classes, find_method, lineage
from nooa_opt.rewrite.syntax.outline import called
from nooa_opt.rewrite.trees.kinds import python_files
from nooa_opt.tree import Tree


def home_of(tree: Tree, owner: str, method: str) -> tuple[str, str] | None:
    """The file in which a class gets this method, and the class to look it up on there. It may be a base."""
    waiting = [owner]
    for name in waiting:
        files = python_files(tree, holding=f"class {name}").items()
        for path, text in [(path, text) for path, text in files if name in classes(text)][:1]:
            if find_method(text, name, method):
                return path, name
            bases = {called(base) for node in lineage(text, name) for base in node.bases}
            waiting += sorted(bases - {*waiting})
    return None
