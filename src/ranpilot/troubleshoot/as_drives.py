"""A scenario file as drives to diagnose, with its options ignored."""

from ranpilot.drivetest.files import DriveSource
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.scenarios import Scenario, load_scenarios


def scenario_sources(location: Location) -> list[DriveSource]:
    def source(scenario: Scenario) -> DriveSource:
        tables_only = Scenario(scenario.id, tables=scenario.tables)
        return DriveSource(scenario.id, lambda: [(scenario.id, tables_only.drive_test())])

    return [source(scenario) for scenario in load_scenarios(location).scenarios]
