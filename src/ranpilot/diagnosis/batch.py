"""Diagnosing one drive or many. If one drive of a folder cannot be read, the others are still diagnosed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ranpilot.diagnosis.diagnose import diagnose, level_of
from ranpilot.diagnosis.diagnosed import Diagnosed, Result, Unread
from ranpilot.diagnosis.findings import Diagnosis
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.readers.sources import DriveSource
from ranpilot.drivetest.tables import DriveTest
from ranpilot.errors import IncompleteError, InputError

MAX_ERRORS_LISTED = 20


def _earlier_drive(
    source: DriveSource, name: str, test: DriveTest, before: Mapping[str, DriveSource]
) -> tuple[str, DriveTest]:
    """Return the earlier drive. In a log of several handsets or operators, it is the same one's part."""
    if (partner := before.get(source.name)) is None:
        raise InputError(f"--before has no drive named {source.name}")
    drives = dict(partner.load())
    same = (found for found, earlier in drives.items() if test.part_key and earlier.part_key == test.part_key)
    wanted = partner.name if partner.name in drives else next(same, partner.name + name.removeprefix(source.name))
    if wanted not in drives:
        raise InputError(f"--before has no log from the handset of {name}; it has {', '.join(drives)}")
    if test.operator and drives[wanted].operator not in ("", test.operator):
        raise InputError(f"{name} is on {test.operator}, but the earlier drive is on {drives[wanted].operator}")
    return wanted, drives[wanted]


def _against(name: str, test: DriveTest, earlier: tuple[str, DriveTest], settings: DiagnosisSettings) -> Diagnosed:
    """Return a repeat drive's diagnosis.

    It gets the earlier one's threshold, or a drive that is worse all over would look healthy.
    """
    from ranpilot.diagnosis.repeat import compare_drives  # SciPy takes a third of a second to import

    then, level = diagnose(*earlier, settings), level_of(earlier[1], settings)
    now = diagnose(name, test, settings, level and replace(level, basis=level.basis.replace("this", "the earlier")))
    return replace(now, diagnosis=now.diagnosis.replace(comparison=compare_drives(now, then, settings)), earlier=then)


def _diagnosed(
    source: DriveSource,
    name: str,
    test: DriveTest,
    before: Mapping[str, DriveSource] | None,
    settings: DiagnosisSettings,
    *,
    must_compare: bool,
) -> Diagnosed:
    """Return a drive's diagnosis. Among several drives, one that has no earlier partner is diagnosed and marked."""
    if before is None:
        return diagnose(name, test, settings)
    try:
        return _against(name, test, _earlier_drive(source, name, test, before), settings)
    except InputError as error:
        if must_compare:
            raise
        found = diagnose(name, test, settings)
        return replace(found, diagnosis=found.diagnosis.replace(not_compared=str(error)))


def diagnose_all(
    sources: Sequence[DriveSource],
    settings: DiagnosisSettings,
    before: Mapping[str, DriveSource] | None = None,
    *,
    among_others: bool = False,
) -> Iterator[Result]:
    """Yield each drive's result. A drive that cannot be read raises InputError only if it is the only one."""
    is_alone = len(sources) == 1 and not among_others
    for source in sources:
        try:
            drives = source.load()
        except InputError as error:
            if is_alone:
                raise
            yield _unread(source.name, error)
            continue
        for name, test in drives:
            try:
                found = _diagnosed(source, name, test, before, settings, must_compare=is_alone and len(drives) == 1)
            except InputError as error:
                if is_alone and len(drives) == 1:
                    raise
                yield _unread(name, error)
            else:
                yield replace(found, diagnosis=found.diagnosis.replace(ignored_files=source.ignored_files))


def _unread(name: str, error: InputError) -> Unread:
    return Unread(Diagnosis(drive=name, summary="could not be read", error=str(error)))


def require_all_read(diagnoses: Sequence[Diagnosis]) -> None:
    """Raise IncompleteError if any drive could not be read. Call this after the results are written."""
    if failed := [f"{item.drive}: {item.error}" for item in diagnoses if item.error]:
        count = f"{len(failed)} of {len(diagnoses)} drives could not be read"
        raise IncompleteError("\n".join([count, *failed[:MAX_ERRORS_LISTED]]), diagnoses)
