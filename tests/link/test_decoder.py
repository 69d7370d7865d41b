import numpy as np
import pytest

from ranpilot.link.channel import load_sionna
from ranpilot.link.decoder import block_errors
from ranpilot.link.engine import engine_name
from ranpilot.link.settings import LinkSettings
from support.commands import invoke_json

CODEWORDS = 512


def sionnas_own_bler(snr_db):
    """Its source, channel and error count too, in its own order."""
    phy = load_sionna()
    phy.config.seed = 1
    encoder = phy.fec.ldpc.LDPC5GEncoder(256, 512, num_bits_per_symbol=4)
    bits, noise = phy.mapping.BinarySource()([CODEWORDS, 256]), 10 ** (-snr_db / 10)
    if engine_name() == "torch":
        noise = bits.new_tensor(noise)
    received = phy.channel.AWGN()(phy.mapping.Mapper("qam", 4)(encoder(bits)), noise)
    decoded = phy.fec.ldpc.LDPC5GDecoder(encoder, num_iter=20)(phy.mapping.Demapper("app", "qam", 4)(received, noise))
    return float(phy.utils.compute_bler(bits, decoded))


@pytest.mark.parametrize(("snr_db", "low", "high"), [(5, 0.8, 1), (6.3, 0.1, 0.8), (8, 0, 0.05)])
def test_the_curve_on_a_flat_channel_is_that_of_sionnas_own_chain(snr_db, low, high):
    snr = np.full((CODEWORDS, 128), 10 ** (snr_db / 10), np.float32)
    lost = block_errors(snr, LinkSettings(), seed=3)
    assert low <= lost.mean() <= high
    assert lost.mean() == pytest.approx(sionnas_own_bler(snr_db), abs=0.09)
    assert (block_errors(snr[:64], LinkSettings(), seed=3) == lost[:64]).all()


@pytest.mark.slow
def test_the_estimate_follows_the_decoder_and_mercury_wins_on_both():
    policies = [word for name in ("fixed", "mercury_water_filling") for word in ("--policy", name)]
    fixed, mercury = invoke_json("link", "--decode", "--power", 1.4, "--codewords", 1024, *policies)
    for row in (fixed, mercury):
        assert row["estimated_bler"] == pytest.approx(row["measured_bler"], abs=0.025)
        assert row["predicted_bler"] < row["measured_bler_low"] < row["measured_bler"] < row["measured_bler_high"]
    assert mercury["estimated_bler"] < fixed["estimated_bler"] - 0.02
    assert mercury["measured_bler"] < fixed["measured_bler"]
