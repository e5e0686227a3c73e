import pytest

from nooa_opt.rewrite.edits.apply import EditError
from nooa_opt.rewrite.edits.markdown_edits import with_sections
from nooa_opt.rewrite.edits.merge import MergeConflict
from nooa_opt.rewrite.edits.replies import NoEdit
from nooa_opt.rewrite.syntax.markdown import sections
from nooa_opt.rewrite.trees.edits import apply_to_tree
from nooa_opt.rewrite.trees.merge import merge_trees
from nooa_opt.rewrite.trees.passages import separate_parts, undone
from nooa_opt.rewrite.trees.project import Project
from nooa_opt.tree import ENTRY, Tree
from tests.support.projects import DESK, GUIDE, SEED, SKILL, changed, project

RATES = "src/shop/rates.py"
TAX, NEW_TAX = (RATES, "return 0", "return amount // 5"), "def tax(amount):\n    return amount // 5\n"
FEE = (RATES, "RATE = 2", "RATE = 3")
WINDOW, NEW_WINDOW = (GUIDE, "14 days", "30 days"), "## Window\n\nRefund within 30 days.\n"


def block(label, text, fence="```"):
    return f"{fence}{label}\n{text}{fence}\n"


def applied(*blocks, tree=SEED):
    return apply_to_tree(project(tree), tree, "Why.\n" + "And:\n".join(blocks))[0]


@pytest.mark.parametrize(
    "label",
    [f"python {RATES}", f"python:{RATES}", f'py title="{RATES}"', RATES, f"python ./{RATES}", "python shop/rates.py"],
)
def test_a_block_goes_to_the_file_that_it_names_and_merges_by_symbol(label):
    assert applied(block(label, NEW_TAX)) == changed(TAX)


def test_a_path_in_a_first_comment_names_the_file_too():
    assert applied(block("python", f"# {RATES}\n{NEW_TAX}")) == changed(TAX)


@pytest.mark.parametrize("entry", ["python", "python src/shop/desk.py", "python Desk.solve"])
def test_one_reply_edits_and_adds_files_of_every_kind(entry):
    script = 'if __name__ == "__main__":\n    print(1)\n'
    edits = [TAX, WINDOW, (ENTRY, "{message} ", "{message}: "), ("limits.json", "1", "2")]
    tree = applied(
        block(f"python {RATES}", NEW_TAX),
        block(f"markdown {GUIDE}", NEW_WINDOW),
        block(entry, changed(edits[2]).source),
        block("json limits.json", '{"most": 2}\n'),
        block("python skills/refunds/scripts/run.py", script),
    )
    assert tree == changed(*edits, ("skills/refunds/scripts/run.py", "", script))
    assert tree["src/shop/risk.py"] is SEED["src/shop/risk.py"]


def test_files_keep_their_line_ends_and_byte_order_marks():
    def windows(tree):
        return tree | {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in tree.items()}

    blocks = [block(f"python {RATES}", NEW_TAX), block(f"md {GUIDE}", NEW_WINDOW), block("limits.json", "{}\n")]
    assert applied(*blocks, tree=windows(SEED)) == windows(changed(TAX, WINDOW) | {"limits.json": "{}\n"})
    for path, script in {"skills/refunds/a.sh": "true\n", "skills/refunds/a.py": "#!/bin/python\nprint(1)\n"}.items():
        assert applied(block(path, script), tree=windows(SEED))[path] == script


@pytest.mark.parametrize(
    ("label", "why"),
    [
        ("python ../outside.py", "not a plain path"),
        ("python /tmp/outside.py", "not a plain path"),
        ("python skills/../cases.py", "not a plain path"),
        ("python skills\\new.py", "not a plain path"),
        ("text skills/.git/config", "not a plain path"),
        ("python scorer.py", "scorer.py may not be edited or added. Only src/shop/desk.py, "),
        ("python src/shop/settings.py", "with `--edit src/shop/settings.py`"),
        ("markdown skills/refunds/skill.md", "cannot be added beside skills/refunds/SKILL.md"),
        ("python src/shop/rates.py/more.py", "cannot be added beside src/shop/rates.py"),
        ("markdown", "names no file"),
    ],
)
def test_a_block_that_may_not_be_written_rejects_the_whole_reply_with_the_reason(label, why):
    with pytest.raises(EditError, match=why):
        applied(block(f"python {RATES}", NEW_TAX), block(label, "LIMIT = 6\n"))


def test_a_diagnosis_that_quotes_a_read_only_file_is_a_finding():
    with pytest.raises(NoEdit, match="Why"):
        applied(block("python src/shop/settings.py", "LIMIT = 5\n"))


def test_a_definition_that_would_hide_another_files_is_sent_to_that_file():
    with pytest.raises(EditError, match=r"LIMIT is defined in src/shop/settings\.py"):
        applied(block("python", "LIMIT = 6\n"))


def test_a_made_up_name_is_the_agents_file_when_there_is_no_other():
    tree, reply = Tree(DESK), block("python better.py", "LIMIT = 6\n")
    assert "LIMIT = 6" in apply_to_tree(Project(tree), tree, reply)[0].source


@pytest.mark.parametrize("fence", ["```", "````", "~~~"])
def test_a_whole_skill_may_hold_fences_and_be_followed_by_another_block(fence):
    skill = block(f"markdown {GUIDE}", changed(WINDOW)[GUIDE], fence)
    assert applied(skill, block(f"python {RATES}", NEW_TAX)) == changed(WINDOW, TAX)


def test_fences_that_could_end_the_file_in_two_places_are_refused():
    text = f"{NEW_WINDOW}\n```\nrefund()\n```\n\nMore.\n"
    with pytest.raises(EditError, match="four backticks"):
        applied(block(f"markdown {GUIDE}", text))
    assert "refund()\n```\n\nMore.\n\n### Example" in applied(block(f"markdown {GUIDE}", text, "````"))[GUIDE]
    with pytest.raises(EditError, match="cut off"):
        applied(f"```markdown {GUIDE}\n{NEW_WINDOW}```python\nrefund()\n```\n")


@pytest.mark.parametrize(
    ("reply", "old", "new"),
    [
        (f"# Refunds\n\n{NEW_WINDOW}", "14", "30"),
        (f"...\n\n{NEW_WINDOW}\n## Fees\n\n(unchanged)\n", "14", "30"),
        ("## Time limit\n\nRefund within 30 days.\n", "Window\n\nRefund within 14", "Time limit\n\nRefund within 30"),
        ("---\nname: refunds\ndescription: When to refund.\n---\n", "How to", "When to"),
        ("## Fees\n### Example\n\nOne.\n", "None yet.", "One."),
        ("## Gifts\n\nGive credit.\n", "None yet.\n", "None yet.\n\n## Gifts\n\nGive credit.\n"),
        ("## Window\n\n...\n\n## Gifts\n\nGive credit.\n", "## Fees", "## Gifts\n\nGive credit.\n\n## Fees"),
        ("Hello.\n\n# Refunds\n\nRead this first.\n", "# Refunds", "Hello.\n\n# Refunds"),
        ("# Returns\n\nRead this.\n", "# Refunds\n\nRead this first.", "# Returns\n\nRead this."),
    ],
)
def test_markdown_merges_by_section(reply, old, new):
    assert with_sections(SKILL, reply) == SKILL.replace(old, new)


@pytest.mark.parametrize(
    ("plain", "typed"), [("\n", "\r"), ("## Window", "##\xa0Window"), ("## Window", "## Window ##")]
)
def test_sections_are_found_however_they_are_typed(plain, typed):
    assert list(sections(SKILL.replace(plain, typed))) == list(sections(SKILL))


def test_underlined_headings_start_sections_too():
    text = "Guide\n=====\n\nRead.\n\nWindow\n------\n\n14 days.\n\n---\n\nFees\n----\n\nNone.\n"
    assert with_sections(text, "Window\n------\n\n30 days.\n\n---\n") == text.replace("14", "30")


def test_front_matter_alone_goes_above_a_file_with_no_headings():
    assert with_sections("Be kind.\n", "---\nname: tone\n---\n") == "---\nname: tone\n---\n\nBe kind.\n"


def test_a_whole_file_drops_the_sections_that_it_leaves_out_but_not_the_front_matter():
    tree = applied(block(f"markdown {GUIDE} whole", "# Refunds\n\nAlways.\n"))
    assert tree[GUIDE] == SKILL.partition("Read")[0] + "Always.\n"


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("Refund within 30 days.\n", "not under a heading"),
        ("### Example\n\nOne.\n", "Several sections"),
        ("## Fees\n\nWaive it.\n... rest unchanged\n", "left out"),
    ],
)
def test_markdown_that_could_lose_text_is_refused(reply, why):
    with pytest.raises(EditError, match=why):
        with_sections(SKILL, reply)


def test_trees_merge_by_file_symbol_and_section():
    ours = [TAX, WINDOW, (GUIDE, "None yet.\n", "None yet.\n\n## Gifts\n\nCredit.\n")]
    theirs = [FEE, (GUIDE, "Keep the", "Waive the"), ("skills/new.md", "", "New.\n")]
    assert merge_trees(SEED, changed(*ours), changed(*theirs)) == changed(*ours, *theirs)


def test_conflicts_are_named_with_their_files_and_prose_blends_by_line():
    line = (GUIDE, "14 days.\n", "14 days.\nAsk why.\n")
    assert merge_trees(SEED, changed(WINDOW), changed(line), blend=True) == changed(line, WINDOW)
    with pytest.raises(MergeConflict) as conflict:
        theirs = changed((RATES, "return 0", "return 1"), line, ("limits.json", "1", "3"))
        merge_trees(SEED, changed(TAX, WINDOW, ("limits.json", "1", "2")), theirs)
    assert conflict.value.symbols == (f"{RATES}::tax", f"{GUIDE}::Window", "limits.json")


def test_passages_of_prose_in_any_file_can_be_undone_and_code_is_left_alone():
    fees, sample = (GUIDE, "shipped.\n", "shipped.\nBe kind.\n"), (GUIDE, "refund(order)", "refund(order, 1)")
    after = changed(TAX, WINDOW, fees, sample)
    undoings = [undone(after, [part]) for part in separate_parts(SEED, after, 4)]
    assert undoings == [changed(TAX, fees, sample), changed(TAX, WINDOW, sample)]
