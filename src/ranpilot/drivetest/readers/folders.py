"""Which files of a folder or an archive are drives, and which tables go with each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ranpilot.drivetest.msi import MSI_SUFFIXES
from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.drivetest.readers.documents import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, Document, members
from ranpilot.drivetest.readers.kinds import kind_by_name, main_file_of
from ranpilot.errors import InputError
from ranpilot.storage.location import Location, is_hidden

Files = dict[TableKind, list[Document]]
KindOf = Callable[[Document], TableKind | None]
"""A function that tells a file's kind of table by its columns. It may raise InputError."""
REPORT_MARKER = "diagnosis.json"


@dataclass
class DriveFiles:
    name: str
    files: Files = field(default_factory=dict)
    error: str | None = None
    """A fault of its folder, which stays with this drive alone."""


@dataclass
class Survey:
    drives: list[DriveFiles] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    """The files that are not used, by relative path, each with the reason."""


@dataclass
class _Folder:
    logs: dict[str, Files] = field(default_factory=dict)
    tables: Files = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    errors: dict[TableKind, str] = field(default_factory=dict)
    own_log: str | None = None
    """The name of its `drive.*`."""


def documents_in(folder: Location, names: Sequence[str], survey: Survey) -> dict[str, Document]:
    """Return a folder's files, with those in its archives. Hidden files, antenna patterns and reports are left out."""
    reports = tuple(name.removesuffix(REPORT_MARKER) for name in names if name.endswith(f"/{REPORT_MARKER}"))
    found = {}
    for name in names:
        if is_hidden(name) or name.startswith(reports) or name.casefold().endswith(MSI_SUFFIXES):
            continue
        if not name.lower().endswith(".zip"):
            found[name] = Document(folder / name)
            continue
        try:
            found |= {f"{name}/{inner}": document for inner, document in members(folder / name).items()}
        except InputError as error:
            survey.drives.append(DriveFiles(name, {"drive": [Document(folder / name)]}, str(error)))
    return found


def _sort(folder: _Folder, filename: str, document: Document, kind_of: KindOf) -> str | None:
    """Put one document in its place in a folder. Return why it is of no use, or None if it is used."""
    named = kind_by_name(filename)
    if not named and not filename.lower().endswith((*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, ".azm")):
        return "it is no table"
    try:
        kind = named or kind_of(document)
    except InputError as error:
        kind, folder.unreadable[filename] = None, str(error)
    if kind is None:
        why = folder.unreadable.get(filename, "its columns are those of no table that ranpilot knows")
        return why.removeprefix(f"{document}: ")
    rivals = [folder.own_log] if kind == "drive" else [item.name for item in folder.tables.get(kind, [])]
    if named and (rival := next((name for name in rivals if name and kind_by_name(name)), None)):
        folder.errors[kind] = f"{document} and {rival} beside it could both be the {kind} table; keep one"
    elif kind == "drive":
        folder.logs[filename] = {"drive": [document]}
        folder.own_log = filename if named else folder.own_log
    else:
        folder.tables.setdefault(kind, []).append(document)
    return None


def _attach_side_files(folder: _Folder) -> None:
    for name in list(folder.logs):
        if (main := main_file_of(name)) in folder.logs:
            folder.logs[main]["drive"] += folder.logs.pop(name)["drive"]
    for document in list(folder.tables.get("signaling", [])):
        if (main := main_file_of(document.name)) in folder.logs:
            folder.logs[main]["signaling"] = [document]
            folder.tables["signaling"].remove(document)


def _prefer_named_tables(path: str, folder: _Folder, survey: Survey) -> None:
    for kind, documents in folder.tables.items():
        if named := [item for item in documents if kind_by_name(item.name)]:
            others = [f"{path}/{item.name}".lstrip("/") for item in documents if item not in named]
            survey.unused |= dict.fromkeys(others, f"{named[0].name} is the {kind} table there")
            folder.tables[kind] = named


def survey_documents(top_name: str, documents: Mapping[str, Document], kind_of: KindOf, survey: Survey) -> Survey:
    """Find the drives among some documents.

    A folder's tables serve its logs, and those below it that lack their own. A lone log takes its folder's name.
    """
    folders: dict[str, _Folder] = {}
    for name, document in documents.items():
        path, _, filename = name.rpartition("/")
        if not is_hidden(name) and (why := _sort(folders.setdefault(path, _Folder()), filename, document, kind_of)):
            survey.unused[name] = why
    names_its_logs = any(folder.own_log for folder in folders.values())
    for path, folder in folders.items():
        _attach_side_files(folder)
        _prefer_named_tables(path, folder, survey)
    for path, folder in sorted(folders.items()):
        parts = path.split("/") if path else []
        above = [folders[key] for depth in range(len(parts) + 1) if (key := "/".join(parts[:depth])) in folders]
        tables: Files = {}
        errors: dict[TableKind, str | None] = {}
        for item in above:
            tables |= {kind: found for kind, found in item.tables.items() if found}
            errors |= {kind: item.errors.get(kind) for kind in item.tables}
        for filename, own in folder.logs.items():
            is_the_folder = filename == folder.own_log or (path and len(folder.logs) == 1)
            name = (path or top_name) if is_the_folder else f"{path}/{filename}".lstrip("/")
            own_error = folder.errors.get("drive") if filename == folder.own_log else None
            survey.drives.append(DriveFiles(name, tables | own, own_error or next(filter(None, errors.values()), None)))
        for filename, error in folder.unreadable.items():
            # Among logs under their own names, a table that cannot be read is probably one of them.
            if not names_its_logs and not filename.lower().endswith(".txt"):
                name = f"{path}/{filename}".lstrip("/")
                del survey.unused[name]
                survey.drives.append(DriveFiles(name, {"drive": [documents[name]]}, error))
    survey.drives.sort(key=lambda drive: drive.name)
    return survey
