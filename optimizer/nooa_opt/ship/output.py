"""`--output`: the best candidate as a file, with any examples beside it or, with `--edit`, as a folder of its files."""

import re
from pathlib import Path, PurePosixPath

from nooa_opt.errors import BadInput
from nooa_opt.report.measured import as_measured
from nooa_opt.report.review import Review
from nooa_opt.rewrite.trees.project import entry_path
from nooa_opt.settings import Settings
from nooa_opt.ship.files import require_writable, write_all, write_whole
from nooa_opt.shipped import SUFFIX, examples_named_in, is_examples


def require_fit_output(output: Path, settings: Settings) -> None:
    from nooa_opt.rewrite.trees.local_modules import follow_imports

    if not settings.edit:
        imports = follow_imports(Path(settings.agent).resolve(), set(), settings.factory)
        examples = map(Path(settings.agent).with_name, examples_named_in(imports.seed))
        read = [settings.agent, settings.suite, *map(str, examples), *imports.sources]
        require_writable(output, sparing=read)
        if (beside := _beside(output)).exists():
            require_writable(beside, sparing=read)
        return
    folder = output.resolve()
    if not output.is_dir() and (output.exists() or output.suffix == ".py"):
        raise BadInput(f"With --edit, a candidate has several files, so --output names a folder, not {output}.")
    if folder == Path.cwd().resolve():
        raise BadInput("--output would overwrite the agent's own files. Name another folder, or use `nooa-opt apply`.")
    if inside := next((x for x in settings.edit if folder.is_relative_to(Path(x).expanduser().resolve())), None):
        raise BadInput(
            f"--output {output} is inside {inside}, which --edit makes part of the agent. Name another folder."
        )
    require_writable(output / entry_path(settings.agent), sparing=[settings.agent], with_folders=True)


def write_output(output: Path, review: Review) -> list[Path]:
    """Gives the files of examples that it wrote."""
    tree = as_measured(review, review.candidate("best")).tree
    if review.settings.edit:
        write_all({output / (path or entry_path(review.agent)): text for path, text in tree.items()})
        return [output / path for path in tree.files if is_examples(path)]
    source, written = tree.source, list[Path]()
    if output.is_file() or not output.exists():  # nothing can lie beside a pipe
        for number, (path, text) in enumerate(tree.files.items()):
            written.append(beside := _beside(output, number))
            source = source.replace(PurePosixPath(path).name, beside.name)
            write_whole(beside, text)
    write_whole(output, source)
    return written


def _beside(output: Path, number: int = 0) -> Path:
    """Named after the output, so that it does not replace the examples of the agent itself."""
    return output.with_name(re.sub(r"[^\w.-]", "_", output.stem) + f"-{number + 1}" * bool(number) + SUFFIX)
