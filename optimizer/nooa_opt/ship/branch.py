"""Commits a candidate to a new branch of the user's repository, without touching their index or work tree."""

import tempfile
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.records import Candidate
from nooa_opt.report import words
from nooa_opt.report.difference import Difference, difference, label, name_of_files
from nooa_opt.report.measured import as_measured
from nooa_opt.report.review import Review
from nooa_opt.ship.apply import Applied, place_of, rewritten, touched
from nooa_opt.store.git import GitFailed, git
from nooa_opt.tree import new_git_mode
from nooa_tasks.wording import listed

MESSAGE_WIDTH = 72


def commit_to_branch(review: Review, candidate: Candidate, branch: str) -> Applied:
    measured, files, merged = as_measured(review, candidate), {}, False
    root = _repository(review.agent.resolve())
    _require_new(root, branch)
    for path in touched(review, measured.tree):
        name, wanted = _name_in(root, place_of(review.agent, path)), measured.tree.get(path)
        committed = _answer(root, "cat-file", "--filters", f"HEAD:{name}")  # as a checkout would write it
        # Edits made since the run stay out of the commit, unless they have been committed.
        if committed != review.seed.tree.get(path):
            wanted = rewritten(review, candidate.id, measured.tree, path).after
        merged |= wanted != measured.tree.get(path)
        if wanted != committed:
            files[name] = wanted
    tracked = {*git(root, "ls-tree", "-r", "-z", "--name-only", "HEAD").split("\0"), *files}
    inside = (path for path in measured.tree.files if Path(path).resolve().is_relative_to(root))
    lacking = [path for path in inside if _name_in(root, Path(path)) not in tracked]
    notes = [f"The branch lacks these files of the agent, which you have not committed: {listed(lacking)}."]
    try:
        commit = _commit(root, files, message(difference(review, review.seed, candidate), merged))
        git(root, "update-ref", f"refs/heads/{branch}", commit, "")
    except GitFailed as error:
        raise BadInput(f"git could not make the branch {branch}: {error}") from error
    said = (*measured.notes, *notes * bool(lacking))
    return Applied(review.id, candidate.id, str(review.agent), True, merged, branch, commit, (*files,), said)


def message(difference: Difference, merged: bool) -> str:
    """Model text is indented, so that none of it reads as a trailer or as the end of the message."""
    subject = f"Apply {difference.after} of nooa-opt run {difference.run} to {Path(name_of_files(difference)).name}"
    verdict = f"Held-out verdict: {difference.verdict or 'not tested'}. Intervals are 95%."
    unmeasured = ["It is merged with later edits, which these figures do not cover."] * merged
    return "\n\n".join([words.one_line(subject), verdict, *unmeasured, *_sections(difference)]) + "\n"


def _sections(difference: Difference) -> Iterator[str]:
    sections = {
        evidence.heading: [
            f"score {evidence.score_change}",
            f"cost {evidence.cost_change}",
            f"{len(evidence.fixed)} fixed, {len(evidence.broken)} broken"
            + (f", {len(evidence.improved)} improved in part" if evidence.improved else ""),
        ]
        for evidence in difference.evidence
    }
    sections["Measured with"] = [difference.models] if difference.models else []
    sections["Changes"] = [f"{change.symbol} ({label(change)})" for change in difference.changes]
    sections["Why"] = [f"{step.id}, {step.operator}: {step.reason}" for step in difference.steps]
    sections["Look twice"] = [notice.text for notice in difference.notices]
    wrapper = textwrap.TextWrapper(MESSAGE_WIDTH, "  - ", "    ")
    for heading, items in sections.items():
        if items:
            yield "\n".join([f"{heading}:", *(wrapper.fill(words.one_line(item, 2000)) for item in items)])


def _repository(agent: Path) -> Path:
    try:
        return Path(git(agent.parent, "rev-parse", "--show-toplevel").removesuffix("\n")).resolve()
    except GitFailed as error:
        raise BadInput(f"--branch needs a git repository, and {agent} is not in one that opens ({error}).") from error


def _answer(root: Path, *question: str) -> str | None:
    """What git prints, or None if it says no."""
    try:
        return git(root, *question)
    except GitFailed:
        return None


def _require_new(root: Path, branch: str) -> None:
    if not _answer(root, "rev-parse", "--verify", "--quiet", "HEAD"):
        raise BadInput("--branch starts from your last commit, and this repository has none yet.")
    if _answer(root, "check-ref-format", "--branch", branch) != f"{branch}\n":
        raise BadInput(f"{branch!r} is not a valid git branch name.")
    if _answer(root, "show-ref", "--verify", f"refs/heads/{branch}"):
        raise BadInput(f"The branch {branch} exists already. Give another name.")


def _name_in(root: Path, place: Path) -> str:
    if not place.resolve().is_relative_to(root):
        raise BadInput(f"--branch makes one commit, and {place} is outside the agent's repository, {root}.")
    return place.resolve().relative_to(root).as_posix()


def _commit(root: Path, files: Mapping[str, str | None], message: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:

        def aside(*arguments: str, given: str = "") -> str:
            return git(root, *arguments, given=given, GIT_INDEX_FILE=f"{scratch}/index").strip()

        aside("read-tree", "HEAD")
        for path, content in files.items():
            if content is None:
                aside("update-index", "--force-remove", "--", path)
                continue
            blob = aside("hash-object", "-w", f"--path={path}", "--stdin", given=content)
            mode = aside("ls-tree", "HEAD", "--", path).partition(" ")[0] or new_git_mode(content)
            aside("update-index", "--add", "--cacheinfo", f"{mode},{blob},{path}")
        return aside("commit-tree", aside("write-tree"), "-p", "HEAD", given=message)
