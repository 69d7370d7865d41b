"""Diagnosing one drive or many. In a folder, a drive that cannot be read costs no other its result."""

from collections.abc import Iterator, Sequence

from ranpilot.drivetest.diagnosis.diagnose import diagnose
from ranpilot.drivetest.diagnosis.findings import Diagnosis
from ranpilot.drivetest.diagnosis.repeat import Diagnosed, compare_drives
from ranpilot.drivetest.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.files import DriveSource
from ranpilot.drivetest.tables import DriveTest
from ranpilot.errors import InputError


def _against_earlier(
    name: str, test: DriveTest, before: Sequence[DriveSource], settings: DiagnosisSettings
) -> Diagnosis:
    """Both drives are held to one threshold, or a repeat that is worse all over would look healthy."""
    sources = before if len(before) == 1 else [source for source in before if source.name == name]
    if not sources:
        raise InputError(f"--before has no drive named {name}")
    earlier_name, earlier_test = sources[0].load()[0]
    earlier = diagnose(earlier_name, earlier_test, settings)
    basis = earlier.threshold_basis.replace("this drive", "the earlier drive")
    now = diagnose(name, test, settings, inherited=(earlier.threshold_mbps or 0, basis))
    return now.replace(comparison=compare_drives(test, now, earlier_test, earlier, settings.same_road_m))


def diagnose_all(
    sources: Sequence[DriveSource], settings: DiagnosisSettings, before: Sequence[DriveSource] = ()
) -> Iterator[Diagnosed]:
    for source in sources:
        try:
            yield from [
                Diagnosed(
                    _against_earlier(name, test, before, settings) if before else diagnose(name, test, settings), test
                )
                for name, test in source.load()
            ]
        except InputError as error:
            if len(sources) == 1:
                raise
            yield Diagnosed(Diagnosis(drive=source.name, summary="could not be read", error=str(error)), None)
