"""Merges a reply's sections into a Markdown file by heading. The others keep their bytes."""

from difflib import SequenceMatcher
from itertools import pairwise

from nooa_opt.rewrite.edits.placeholders import EditError, is_placeholder, refuse_abridged
from nooa_opt.rewrite.syntax.markdown import FRONT_MATTER, OPENING, Section, sections, with_subsections

SAME_SECTION = 0.6  # so much of its words under a new heading is a section that was renamed


def with_sections(text: str, block: str, *, whole: bool = False) -> str:
    """A section that the block leaves out stays, unless it is the `whole` file. Front matter stays even then."""
    old, new = sections(text), sections(block.lstrip("\n"))
    if whole or not any(section.level for section in old.values()):
        refuse_abridged(text, block)
        kept = [FRONT_MATTER] if set(new) - {FRONT_MATTER} else list(old)
        parts = {name: old[name] for name in kept if name in old} | new
        return _joined(text, sorted(parts.values(), key=lambda section: section.title != FRONT_MATTER))
    new = {name: section for name, section in new.items() if section.level or not is_placeholder(section.body)}
    first, given = (next((x.title for x in side.values() if x.level), None) for side in (old, new))
    if OPENING in new and not (OPENING in old and old[OPENING].body) and given != first:
        raise EditError("Its text is not under a heading. Start with the heading of the section that changes.")
    result, previous = dict(old), None
    for name, section in new.items():
        target = _target(old, new, name, previous)
        if target is None:
            refuse_abridged(text, section.text)
            target = f"{name}#new"
            result = _placed(result, target, section, previous)
        elif not _is_only_named(new, name):
            refuse_abridged(text, section.text)
            result[target] = _spaced_like(old[target], section)
        previous = target
    return _joined(text, list(result.values()))


def _target(old: dict[str, Section], new: dict[str, Section], name: str, previous: str | None) -> str | None:
    """The section that this one replaces."""
    title = new[name].title.casefold()
    same, given = ([key for key, x in side.items() if x.title.casefold() == title] for side in (old, new))
    if len(given) >= len(same) > 0:
        return dict(zip(given, same, strict=False)).get(name)
    if same:
        later = list(old)[list(old).index(previous) + 1 :] if previous in old else []
        if not (target := next((key for key in later if key in same), None)):
            raise EditError(f"Several sections are called {new[name].title}. Give the heading above it as well.")
        return target
    titles = {section.title.casefold() for section in new.values()}
    left_out = [key for key, x in old.items() if x.title.casefold() not in titles and x.level == new[name].level > 0]
    if new[name].level == 1 and sum(x.level == 1 for x in old.values()) == sum(x.level == 1 for x in new.values()) == 1:
        return next(iter(left_out), None)  # the file's title
    likeness = {key: SequenceMatcher(None, old[key].body.split(), new[name].body.split()).ratio() for key in left_out}
    alike = [key for key in left_out if likeness[key] >= SAME_SECTION and old[key].body]
    return max(alike, key=likeness.__getitem__, default=None)


def _is_only_named(new: dict[str, Section], name: str) -> bool:
    """Whether a heading is there to say where a subsection belongs, or that its own text stays."""
    return is_placeholder(new[name].body) if new[name].body else len(with_subsections(new, name)) > 1


def _placed(found: dict[str, Section], name: str, section: Section, previous: str | None) -> dict[str, Section]:
    """After the section that the reply has before it, without taking over any subsections."""
    items = list(found.items())
    place = list(found).index(previous) + 1 if previous else len(items)
    if not section.level and not previous:
        place = int(FRONT_MATTER in found)
    while section.level and place < len(items) and not 0 < items[place][1].level <= section.level:
        place += 1
    if section.level and previous and found[previous].level < section.level:
        place = list(found).index(with_subsections(found, previous)[-1]) + 1 if found[previous].level else len(items)
    return dict([*items[:place], (name, section), *items[place:]])


def _spaced_like(old: Section, new: Section) -> Section:
    return Section(new.title, new.level, new.text.rstrip() + old.text[len(old.text.rstrip()) :])


def _joined(before: str, parts: list[Section]) -> str:
    """A blank line goes between two sections that were no neighbours."""
    texts = [part.text for part in parts]
    titles = [section.title for section in sections(before).values()]
    neighbours = set(pairwise(titles))
    for place, (part, following) in enumerate(pairwise(parts)):
        if (part.title, following.title) not in neighbours or not part.text.endswith("\n"):
            texts[place] = part.text.rstrip() + "\n\n"
    return "".join(texts)
