"""The options offered with a simulated scenario."""

from ranpilot.troubleshoot.simulator.scene import N1, N2, N3, Fix, S, Scene

_LABELS = {
    "inc_power": "Increase transmission power for {cell}{dbm}",
    "dec_power": "Decrease transmission power for {cell}{dbm}",
    "inc_a3": "Increase A3 Offset threshold for {cell}{db}",
    "dec_a3": "Decrease A3 Offset threshold for {cell}{db}",
    "a2a5": "Decrease {thresholds} thresholds for {cell}{db}",
    "pdcch": "Modify PdcchOccupiedSymbolNum to {amount}SYM for {cell}",
    "tilt_down": "Press down the tilt angle of {cell} by {amount} degrees",
    "tilt_up": "Lift the tilt angle of {cell} by {amount} degrees",
    "azimuth": "Adjust the azimuth of {cell} by {amount} degrees{towards}",
}
_THRESHOLDS = {"a2": "CovInterFreqA2RsrpThld", "a5": "CovInterFreqA5RsrpThld1"}
_ANTENNA = ("tilt_down", "tilt_up", "azimuth")
_STRAYS = [action for action in _LABELS if action != "a2a5"]
STRAY_SHARE = 0.4
"""The share of scenarios that offer options for cells which have no part in the fault."""


def _label(scene: Scene, action: str, cell: int, subtype: str, amount: int) -> str:
    detailed = scene.phase == 2
    return _LABELS[action].format(
        cell=scene.cells[cell].name,
        amount=amount,
        db=f" by {amount} dB" * detailed,
        dbm=f" by {amount} dBm" * detailed,
        towards=" towards the UE" * detailed,
        thresholds=" and ".join(name for event, name in _THRESHOLDS.items() if event in subtype),
    )


def _usual_amount(scene: Scene, action: str, cell: int) -> int:
    _, turn, depression = scene.cells[cell].aim(*scene.centre)
    if action == "azimuth":
        return round(min(50, abs(turn))) if abs(turn) > 5 or scene.phase == 1 else int(scene.rng.integers(12, 40))
    if action in _ANTENNA:
        return max(2, round(min(10, depression + scene.cells[cell].mechanical_tilt_deg)))
    if action == "pdcch":
        return 2 if scene.phase == 1 else int(scene.rng.integers(1, 5))
    return int(scene.rng.integers(5, 13) if action == "a2a5" else scene.rng.integers(2, 8))


def build_menu(scene: Scene, fixes: list[Fix]) -> dict[str, bool]:
    """Return each option's label, and whether it belongs to the answer."""
    rng, answer = scene.rng, {(fix.action, fix.cell, fix.subtype): fix for fix in fixes}
    changes: list[tuple[str, int, str]] = []
    for action in _LABELS:
        cells = (scene.offered_antennas if action in _ANTENNA else None) or scene.offered
        cells = sorted({*cells, *(fix.cell for fix in fixes if fix.action == action and fix.cell is not None)})
        if action != "a2a5":
            changes += [(action, cell, "") for cell in cells]
        elif scene.phase == 1:
            changes += [(action, cell, "a2a5") for cell in cells]
        else:
            changes += [(action, cell, name) for cell in cells[: rng.choice([1, 1, 2])] for name in _THRESHOLDS]

    if rng.random() < STRAY_SHARE:
        strays = [
            (str(rng.choice(_STRAYS)), int(rng.integers(N2, len(scene.cells))), "") for _ in range(rng.integers(1, 5))
        ]
        changes += [stray for stray in dict.fromkeys(strays) if stray not in changes]

    menu: dict[str, bool] = {}
    for change in changes:
        action, cell, _ = change
        fix = answer.get(change) if scene.phase == 2 else None
        amount = (fix and fix.amount) or scene.amounts.get(change) or _usual_amount(scene, action, cell)
        menu[_label(scene, *change, amount)] = change in answer
        if action == "azimuth" and scene.phase == 2:
            miss = int(rng.integers(8, 25))
            can_fall = amount - miss >= 3
            other = amount - miss if can_fall and (amount + miss > 50 or rng.random() < 0.5) else amount + miss
            menu.setdefault(_label(scene, *change, other), False)
        elif fix and fix.futile_amount and rng.random() < 0.5:
            menu.setdefault(_label(scene, *change, fix.futile_amount), False)

    other, actions = scene.offered[1], {fix.action for fix in fixes}
    pairs = {(S, other), (int(rng.choice([N2, N3] if other == N1 else [N3])), other)}
    pairs |= {(S, N1)} if "neighbor" in actions else set()
    pairs |= {(S, int(rng.choice([N2, N3])))} if rng.random() < 0.2 else set()
    for pair in sorted(pairs):
        first, second = (scene.cells[cell].name for cell in pair)
        menu[f"Add neighbor relationship between {first} and {second}"] = "neighbor" in actions and pair == (S, N1)
    menu["Check test server and transmission issues"] = "server" in actions
    menu["Insufficient data; more data is needed for judgment."] = "insufficient" in actions
    return menu
