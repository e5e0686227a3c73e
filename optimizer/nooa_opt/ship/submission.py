"""Reads the user's own edit of an agent, for `submit`."""

from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.report.review import Review
from nooa_opt.rewrite.trees.project import entry_path
from nooa_opt.rollout.agent_file import read_agent, refuse_secrets
from nooa_opt.rollout.sandbox.edited import SUFFIXES
from nooa_opt.ship.files import read_text
from nooa_opt.shipped import SUFFIX, examples_named_in
from nooa_opt.tree import ENTRY


def read_edit(given: Path, review: Review) -> dict[str, str]:
    """The agent's own file, and any others that take the place of the working folder's."""
    edited = [Path(path).expanduser().resolve() for path in review.settings.edit]
    place, files = given.resolve(), {ENTRY: review.agent}
    in_place = place.exists() and (place == Path.cwd().resolve() or any(map(place.is_relative_to, edited)))
    if not (edited and in_place):
        files |= _files_in(given, review, edited) if edited and given.is_dir() else {_copied(given, review): given}
    texts = {path: read_text(file) if path else read_agent(str(file)) for path, file in files.items()}
    texts |= _with_examples(texts[ENTRY], files[ENTRY], review.agent)
    # One that has gained a key is no longer editable, and would pass for a changed module.
    standing = {path: read_text(Path(path)) for path in review.seed.files if Path(path).is_file()}
    for path, text in (standing | texts).items():
        refuse_secrets(str(files.get(path, path)), text, ())
    return texts


def _copied(given: Path, review: Review) -> str:
    """The editable file that has this one's name, or else the agent's own."""
    alike = [path for path in review.seed.files if Path(path).name == given.name != review.agent.name]
    if len(alike) > 1:
        raise BadInput(f"{given} could be {' or '.join(alike)}. Submit a folder that holds it at that path.")
    return alike[0] if alike else ENTRY


def _with_examples(source: str, file: Path, agent: Path) -> dict[str, str]:
    """The examples beside a copy of the agent, such as `--output` writes, renamed after the agent itself."""
    beside = [name for name in examples_named_in(source) if file.with_name(name).is_file()]
    if len(beside) != 1 or file.resolve() == agent.resolve():
        return {}
    place = agent.with_name(agent.stem + SUFFIX)
    return {ENTRY: source.replace(beside[0], place.name), entry_path(place): read_text(file.with_name(beside[0]))}


def _files_in(folder: Path, review: Review, edited: list[Path]) -> dict[str, Path]:
    """They lie at the paths that they have in the working folder. Other files of the project may lie beside them."""
    entry, known = entry_path(review.agent), review.seed.files
    found = {}
    for file in sorted(folder.rglob("*")):
        path = file.relative_to(folder)
        is_new = not path.exists() and path.suffix in SUFFIXES and any(map(path.resolve().is_relative_to, edited))
        if file.is_file() and (path.as_posix() in (entry, *known) or is_new):
            found[ENTRY if path.as_posix() == entry else path.as_posix()] = file
    if not found:
        raise BadInput(
            f"{folder} contains none of the agent's files. Keep their relative paths, as in {folder / entry}."
        )
    return found
