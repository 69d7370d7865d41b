"""OFDM power allocation with delayed channel state information (CSI)."""
