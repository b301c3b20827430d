"""The ``package`` verb: a model's folder as GGUF, with a Modelfile for Ollama."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any, get_args

from callwright import privacy
from callwright.dataset.reading import read_sources
from callwright.dataset.rejects import Entry
from callwright.errors import CallwrightError, RowError, first_line, suggest
from callwright.files import remote
from callwright.files.output import atomic_file, output_lock
from callwright.files.paths import PathLike
from callwright.files.scratch import needing_room, scratch
from callwright.inference.weights import find_weights
from callwright.packaging.check import ServerCheck, check_servers, installed_servers
from callwright.packaging.gguf_file import Converter, Quantization, choose_writer
from callwright.packaging.gguf_vocab import UnsupportedError
from callwright.packaging.layout import Layout, LayoutError, find_layout
from callwright.packaging.modelfile import is_unedited, modelfile_text
from callwright.packaging.servers import GGUF, MODELFILE
from callwright.privacy.detectors import has_made_up_contact
from callwright.record import Json, Record, Tool, replace
from callwright.record.structure import with_paired_results
from callwright.render.setup import Setup, prepare
from callwright.runs.benchmarks import bench_sources
from callwright.runs.folder import Options
from callwright.syntax.styles import tools_into_prompt

_DEFAULT_CONTEXT = 8192
_ROOM_TO_GROW = 4096
_CONTEXT_STEP = 1024
_MOST_CARRIED_TOOLS = 256
_SHOWN = 80


@dataclass(frozen=True, slots=True)
class PackageResult:
    gguf: str
    modelfile: str | None
    """``None`` if Ollama cannot serve the model's call syntax; a note then says why."""
    quantization: str
    size: int
    """Of the GGUF file, in bytes."""
    context: int
    """The context size, in tokens, that the Modelfile sets."""
    carried_tools: int
    """The tools that the Modelfile prints exactly as they were trained."""
    prompts: int
    """The test prompts on which the Modelfile's layout was compared with the chat template."""
    equal_prompts: int
    checks: list[ServerCheck]
    """One for each server that the model was run on."""
    notes: list[str]

    @property
    def passed(self) -> bool:
        """Whether both files were written, and no server's check failed."""
        return bool(self.modelfile) and not any(check.problem for check in self.checks)


@dataclass(slots=True)
class _Prompts:
    """What the test rows say of the prompts that the model will get."""

    count: int = 0
    longest: int = 0
    systems: set[str] = field(default_factory=set)
    tools: dict[int, Tool] = field(default_factory=dict)
    uses: Counter[int] = field(default_factory=Counter)
    differing: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)

    def add(self, record: Record, at: int, setup: Setup, layout: Layout | None) -> None:
        """The prompt for ``record.messages[at]``. Raises ``RowError``."""
        seen = replace(record, tools=record.tools_at(at), messages=record.messages[:at])
        shown = tools_into_prompt(seen)
        messages = with_paired_results(shown.messages, set())
        text = setup.template.render(messages, shown.tools, prompt=True)
        self.longest = max(self.longest, len(setup.vocabulary.encode(text)))
        self.count += 1
        opens = messages and messages[0].role == "system"
        self.systems.add((messages[0].content or "") if opens else "")
        self.tools |= {tool.digest: tool for tool in shown.tools}
        self.uses.update(tool.digest for tool in shown.tools)
        if layout and not layout.matches(setup.template, messages, shown.tools):
            self.differing.append(record.id)

    # A Modelfile is passed around with its model, so it is given nothing that holds a secret. And
    # a made-up address in its system prompt would be given out to real users.
    def carried_tools(self) -> list[Tool]:
        commonest = (self.tools[key] for key, _ in self.uses.most_common(_MOST_CARRIED_TOOLS))
        return [tool for tool in commonest if not _holds_secret(bytes(tool.json).decode())]

    def shared_system(self) -> str:
        system, *others = self.systems or {""}
        return "" if others or _holds_secret(system) or has_made_up_contact(system) else system


def _holds_secret(text: str) -> bool:
    return privacy.redact_text(text) != text


def check_packageable(
    model: PathLike,
    *,
    chat_template: PathLike | None = None,
    template_args: Mapping[str, Any] | None = None,
) -> None:
    """Raise ``CallwrightError`` unless the trained model could be packaged. Reads no weights."""
    setup = prepare(model, chat_template=chat_template, template_args=template_args)
    try:
        choose_writer(setup)
        find_layout(setup.template)
    except UnsupportedError as error:
        raise CallwrightError(f"{model} cannot be packaged: {error}, or add --no-gguf.") from None
    except LayoutError as error:
        raise CallwrightError(
            f"{setup.template.name} has no form for Ollama: {error}. Train with --chat-template "
            "builtin, or add --no-gguf."
        ) from None


def package(
    model: PathLike,
    output: PathLike,
    *,
    test: PathLike | None = None,
    format: str | None = None,
    tools: PathLike | None = None,
    chat_template: PathLike | None = None,
    template_args: Mapping[str, Any] | None = None,
    quantization: Quantization = "q8_0",
    context: int | None = None,
    check_rows: int = 50,
) -> PackageResult:
    """Write ``model.gguf`` for llama.cpp, and a ``Modelfile`` with which Ollama calls tools.

    Where ``llama-server`` or ``ollama`` is installed, the result is then run against the folder on
    test rows. A check that fails is reported in the result, and the files stay.

    Args:
        model: A folder that ``train`` wrote, any other merged model's folder, or a hub name.
        output: The folder to write in. Its other files are left alone.
        test: Rows with gold answers, or a build's folder. They give the tools and the system prompt
            that the Modelfile carries, the context size, and the rows to check on.
        format: The format of ``test``, if it should not be detected.
        tools: A file of tools, for a format that keeps them apart.
        chat_template: The Jinja file, or ``"builtin"``, that the model was trained with, if its
            folder holds another. A folder from ``train`` holds the right one.
        template_args: The template's variables in training, likewise.
        quantization: ``"q8_0"``, or ``"f16"``, which is twice the size.
        context: The context size in tokens. By default, the longest test prompt and 4,096 more.
        check_rows: How many test rows each server is checked on. With 0, none is started.

    Example::

        result = callwright.package("tuned", "served", test="out/test.jsonl")
        print(result.gguf, result.passed)
    """
    if quantization not in (choices := get_args(Quantization)):
        raise CallwrightError(f'"{quantization}" is unknown. {suggest(quantization, choices)}')
    if check_rows < 0 or (context is not None and context < 1):
        raise CallwrightError("context must be 1 or more, and check_rows 0 or more.")
    if test is None and (format or tools):
        raise CallwrightError("--from and --tools describe the test rows. Name them with --test.")
    out = _checked_output(output)
    folder = _merged_folder(os.fspath(model))
    templating: Json = {"chat_template": chat_template, "template_args": template_args}
    setup, notes = prepare(folder, **templating), list[str]()
    try:
        writer = choose_writer(setup)
    except UnsupportedError as error:
        raise CallwrightError(f"{model} cannot be packaged: {error}.") from None
    if isinstance(writer, Converter) and any(templating.values()):
        raise CallwrightError(
            f"{model} needs llama.cpp's converter, which takes only the folder's own template. "
            "Save yours there as chat_template.jinja."
        )
    try:
        layout = find_layout(setup.template)
    except LayoutError as error:
        layout = None
        notes.append(
            f"No Modelfile was written, as the chat template has no form for Ollama: {error}. "
            "Serve the GGUF file with llama-server, or train with --chat-template builtin."
        )
    options = Options(format=format, tools=os.fspath(tools) if tools else None)
    prompts = _Prompts() if test is None else _read_prompts(os.fspath(test), options, setup, layout)
    if context and context <= prompts.longest:
        raise CallwrightError(
            f"The longest test prompt has {prompts.longest:,} tokens, which Ollama would cut to "
            f"fit {context:,}. Raise --context, or leave it out."
        )
    context = context or _fitting_context(prompts, setup)
    carried, system = prompts.carried_tools(), prompts.shared_system()

    with output_lock(out / GGUF, out / GGUF), scratch(out) as drafts, needing_room(out):
        adds_bos = writer.write(folder, drafts / GGUF, quantization)
        (drafts / GGUF).replace(out / GGUF)
    if layout:
        text = modelfile_text(
            layout,
            weights=GGUF,
            tools=carried,
            system=system,
            context=context,
            stops=sorted({setup.endings.text.token, setup.endings.calls.token}),
            added_bos=setup.checkpoint.named_tokens.get("bos_token", "") if adds_bos else "",
        )
        with atomic_file(out / MODELFILE) as file:
            file.write(text.encode())
        notes += _ollama_notes(prompts, context)
    else:
        (out / MODELFILE).unlink(missing_ok=True)  # it is another model's
    if prompts.unusable:
        notes.append(
            f"{len(prompts.unusable):,} test rows give no prompt. The first: {prompts.unusable[0]}"
        )

    checks = []
    servers = [name for name in installed_servers() if layout or name != "ollama"]
    if check_rows and test is not None and servers:
        try:
            checks = check_servers(
                servers, folder, templating, out, context, os.fspath(test), options, check_rows
            )
        except CallwrightError as error:
            checks = [ServerCheck(name, f"it was not run: {first_line(error)}") for name in servers]
    elif check_rows:
        needed = "--test" if test is None else "llama-server or ollama on PATH"
        notes.append(
            f"The packaged model was not run. To check it against the folder, add {needed}."
        )
    return PackageResult(
        gguf=str(out / GGUF),
        modelfile=str(out / MODELFILE) if layout else None,
        quantization=quantization,
        size=(out / GGUF).stat().st_size,
        context=context,
        carried_tools=len(carried) if layout else 0,
        prompts=prompts.count if layout else 0,
        equal_prompts=prompts.count - len(prompts.differing) if layout else 0,
        checks=checks,
        notes=notes,
    )


def _checked_output(output: PathLike) -> Path:
    if remote.is_url(output) or os.fspath(output) == "-" or Path(output).is_file():
        raise CallwrightError(f"{remote.shown(os.fspath(output))} is no local folder. Name one.")
    if (modelfile := Path(output, MODELFILE)).is_file() and not is_unedited(modelfile):
        raise CallwrightError(
            f"{modelfile} was written or edited by hand, and would be replaced. Move it, or name "
            "another folder."
        )
    return Path(output)


def _merged_folder(name: str) -> Path:
    if not Path(name).is_dir() and (name.count("/") != 1 or Path(name).parent.is_dir()):
        raise CallwrightError(f'"{name}" is not a model\'s folder, nor a hub name. Check the path.')
    if (weights := find_weights(name)).adapter:
        raise CallwrightError(
            f"{name} is an adapter. Name the merged model: train writes it in the folder above, "
            "and PEFT's merge_and_unload makes one."
        )
    return weights.base


def _read_prompts(test: str, options: Options, setup: Setup, layout: Layout | None) -> _Prompts:
    prompts = _Prompts()
    for row in read_sources(bench_sources(test, options)):
        if not isinstance(row, Entry):
            prompts.unusable.append(str(row))
            continue
        try:
            for at, _ in row.record.trained_turns():
                prompts.add(row.record, at, setup, layout)
        except RowError as error:
            prompts.unusable.append(f"{row.file}:{row.line}: {error}")
    if not prompts.count:
        cause = f" ({prompts.unusable[0]})" if prompts.unusable else ""
        raise CallwrightError(f"{test}: no row gives a prompt{cause}. Name a set with answers.")
    return prompts


def _fitting_context(prompts: _Prompts, setup: Setup) -> int:
    wanted = prompts.longest + _ROOM_TO_GROW if prompts.count else _DEFAULT_CONTEXT
    wanted += -wanted % _CONTEXT_STEP
    return min(wanted, setup.checkpoint.context or wanted)


def _ollama_notes(prompts: _Prompts, context: int) -> Iterator[str]:
    rewriting = (
        "Ollama rewrites tool schemas: it sorts parameters, and drops keywords such as default and "
        "minimum."
    )
    if not prompts.tools:
        yield f"{rewriting} With --test, the Modelfile keeps that file's tools as trained."
    else:
        count = len(prompts.carried_tools())
        yield (
            f"{rewriting} The Modelfile restores {count:,} of the {len(prompts.tools):,} tools in "
            "the test rows; package again when a tool changes."
        )
    longest = f" The longest test prompt has {prompts.longest:,}." if prompts.count else ""
    yield (
        f"Ollama cuts a conversation of over {context:,} tokens with no error.{longest} "
        "`callwright package --context` sets the limit."
    )
    if system := prompts.shared_system():
        yield (
            "In Ollama, a request with no system prompt gets that of the test rows: "
            f"{shorten(system, _SHOWN, placeholder='...')!r}"
        )
    elif len(prompts.systems) == 1 and any(prompts.systems):
        yield (
            "The system prompt holds a secret or a made-up contact, so it is not in the Modelfile. "
            "Send it yourself."
        )
    if prompts.differing:
        yield (
            f"{len(prompts.differing):,} of {prompts.count:,} test prompts will differ in Ollama, "
            f"first that of {prompts.differing[0]}. It joins one speaker's consecutive messages, "
            "and trims no spaces."
        )
