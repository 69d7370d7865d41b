"""Properties of the twin's parts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ranpilot
from ranpilot.diagnosis.conclusion import route_of
from ranpilot.twin.equipment import Equipment
from ranpilot.twin.handover import Handovers
from ranpilot.twin.limits import Limits
from ranpilot.twin.load import LoadModels
from ranpilot.twin.model import Twin
from ranpilot.twin.moves import ANTENNA_SETTINGS, applied
from ranpilot.twin.objective import PlanObjective
from ranpilot.twin.trials import Trials


@pytest.fixture(scope="module")
def twin(folder):
    return Twin(route_of(ranpilot.diagnose(folder, max_changes=0).contents.conclusion.read))


def test_today_gives_the_measured_levels_and_the_counters_loads(twin):
    service, places = twin.for_evaluation.serve(twin.today), twin.places
    is_measured, counted = np.isfinite(places.measured_dbm[0]), twin.route.today.counters["dl_prb_pct"]
    for level_mw in service.level_mw[:, :, : places.surveyed]:
        assert 10 * np.log10(level_mw[is_measured]) == pytest.approx(places.measured_dbm[0][is_measured], abs=0.01)
    is_clear = (counted > 10) & (counted < 90)
    assert 100 * service.load[:, :-1].mean(axis=0)[is_clear] == pytest.approx(counted[is_clear], abs=1)


def test_the_quick_estimates_follow_the_full_solution(twin):
    ensemble, equipment = twin.for_search, Equipment(twin.route, Limits())
    start = ensemble.serve(twin.today)
    objective = PlanObjective(ensemble, start, Limits(), np.full(twin.places.driven, 50))
    moves = [equipment.choices(cell, name)[0] for cell in twin.heard[:10] for name in ANTENNA_SETTINGS]
    trials = Trials(objective, start)
    quick = [trials.gains([move]).sum(axis=2).mean() for move in moves]
    full = [(objective(ensemble.serve(applied(twin.today, [move]), start)) - objective(start)).mean() for move in moves]
    assert np.corrcoef(quick, full)[0, 1] > 0.95


@given(st.floats(0.07, 0.9), st.floats(1.01, 5))
def test_every_model_of_load_inverts_and_slows_a_busier_cell(load, factor):
    family = LoadModels.family()
    offered = family.offered(load)
    assert family.load(offered) == pytest.approx(load, abs=1e-4)
    assert (family.share(offered * factor) <= family.share(offered)).all()


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_handovers_equal_a_walk_from_sample_to_sample(seed, points):
    rng = np.random.default_rng(seed)
    cells = np.array([rng.permutation(5)[:3] for _ in range(points)])
    level, hold, starts = rng.normal(0, 4, cells.shape), rng.uniform(0, 8, 5), rng.random(points) < 0.1
    walked, serving = [], None
    for row in range(points):
        heard = dict(zip(cells[row], level[row], strict=True))
        if starts[row] or heard.get(serving, -np.inf) + hold[serving or 0] < level[row].max():
            serving = max(heard, key=heard.get)
        walked.append(serving)
    columns, _ = Handovers(cells.T, starts).follow(level.T, hold)
    assert cells[np.arange(points), columns].tolist() == walked
