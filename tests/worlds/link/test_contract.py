import codecs

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ranpilot.campaign.prompt import normalise_prompt
from ranpilot.errors import InputError
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.loading import built_in, load_contract
from support.campaigns import contract_data
from support.commands import invoke, invoke_json

TUTORIAL = built_in("tutorial").decode()


def load(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_contract(str(path), Workspace()).contract


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("noise_variance:", "noise_varience:", "link.noise_varience: unknown key; did you mean 'noise_variance'"),
        ("name: tutorial", "name: tutorial\ncolour: red", "colour: unknown key"),
        ("fixed, power_budget: 1.4}", "fixed, power_budget: 1.3}", "fallback.power_budget: 1.3 is off the grid"),
        ("fixed, power_budget: 1.4}", "fixed, power_budget: '1.4'}", "fallback.power_budget: Input should be"),
        ("fixed, power_budget: 1.4}", "fixed, power_budget: true}", "fallback.power_budget: Input should be"),
        ("delay_spread_s: 1.0e-6", "delay_spread_s: 1000", "link.delay_spread_s: 1000 is outside .* seconds"),
        ("delay_spread_s: 1.0e-6", "delay_spread_s: 1", "link.delay_spread_s: 1 is outside"),
        ("3.5e+9", "3.5", "link.carrier_frequency_hz"),
        ("noise_variance: 0.2", "noise_variance: .nan", "link.noise_variance"),
        ("noise_variance: 0.2", "noise_variance: 0.2\n  noise_variance: 0.3", "line 17: .*appears twice"),
        ("threshold: 0.25", "threshold: 25", "objective.constraint: threshold: a BLER is a fraction"),
        ("policies: [fixed", "policies: [fixd", "did you mean 'fixed'"),
        ("95201]", "95101]", "episode_seeds: 95101 appears twice"),
        ("name: rule", "name: agent", "comparators: agent appears twice"),
        ("supervisor: rule", "supervisor: rool", "comparators.4.supervisor: unknown supervisor"),
        ("supervisor: rule", "supervisor: no_such_module:make", "comparators.4.supervisor: .*cannot import"),
        ("fixed, power_budget: 0.8", "fixed, power_budget: 0.7", "comparators.0.params.power_budget: 0.7 is off"),
        ("bler_threshold", "bler_treshold", "comparators.4.params.bler_treshold: unknown key"),
        ("model_calls: 1", "model_calls: 0", "limits.model_calls"),
        ("[95101, 95201]", "{first: 1, count: 99999999}", "schedule.episode_seeds"),
        ("fallback:", "# fallback:", "fallback: is missing"),
    ],
)
def test_a_fault_is_refused_by_its_field(tmp_path, old, new, message):
    assert old in TUTORIAL
    with pytest.raises(InputError, match=f"c.yaml:.*{message}"):
        load(tmp_path / "c.yaml", TUTORIAL.replace(old, new, 1))


BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{before}'] * 8)}]\n"
    for before, name in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize("content", ["", "- 1", "a: [", b"\xff\x00\x81", "[" * 9000, BOMB, "a: &a [*a]", "#" * 2**21])
def test_what_is_no_contract_gets_a_message(tmp_path, content):
    with pytest.raises(InputError, match=r"c\.yaml"):
        load(tmp_path / "c.yaml", content)


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + TUTORIAL.replace("\n", "\r\n").encode(),
        TUTORIAL.encode("utf-16"),
        TUTORIAL.replace("minimize", "Minimize").replace("mean", "MEAN"),
        TUTORIAL.replace("1.0e-6", "1e-6").replace("3.5e+9", "3.5e9").replace("1.0, 1.4", "1, 1.40"),
    ],
)
def test_other_spellings_give_the_same_contract(tmp_path, content):
    assert load(tmp_path / "c.yaml", content).plain() == load_contract("tutorial", Workspace()).contract.plain()


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
)


@given(st.data(), JSON_VALUES)
def test_any_value_in_any_field_is_accepted_or_refused_by_name(tmp_path, data, value):
    contract = contract_data()
    section = data.draw(st.sampled_from([key for key, part in contract.items() if isinstance(part, dict)]))
    key = data.draw(st.sampled_from(sorted(contract[section])))
    contract[section][key] = value
    try:
        loaded = load(tmp_path / "c.yaml", yaml.safe_dump(contract))
    except InputError as error:
        assert key in str(error) or "fallback" in str(error) or "comparators" in str(error)
    else:
        assert loaded.plain()[section][key] == value


def test_a_size_that_cannot_fit_is_refused_before_any_server_starts(tmp_path):
    (tmp_path / "c.yaml").write_text(TUTORIAL.replace("trajectories: 512", "trajectories: 50000000"))
    for command in ("validate", "run"):
        result = invoke("campaign", command, "c.yaml", cwd=tmp_path, status=2)
        assert "c.yaml: link.trajectories" in result.stderr
        assert not result.stdout


def test_init_writes_the_tutorial_and_overwrites_nothing(tmp_path):
    invoke("campaign", "init", tmp_path)
    written = invoke_json("campaign", "validate", tmp_path / "contract.yaml", "--prompt", tmp_path / "prompt.md")
    assert written == invoke_json("campaign", "validate")
    assert written["runs"] == 24
    assert "exists already" in invoke("campaign", "init", tmp_path, status=2).stderr


def test_prompts_are_normalised_and_their_placeholders_checked():
    assert (
        normalise_prompt("\ufeffcafe\u0301 \r\n{{ observation }}".encode(), "p", ()) == "caf\xe9\n{{ observation }}\n"
    )
    for content, message in [
        (b"{{observations}}", "did you mean"),
        (b"hello", "add the placeholder"),
        (b"\xff", "UTF-8"),
    ]:
        with pytest.raises(InputError, match=message):
            normalise_prompt(content, "p", ())
