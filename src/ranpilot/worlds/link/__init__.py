"""The OFDM link as a world: a supervisor chooses the power allocation between Sionna runs."""
