"""Delayed-CSI OFDM power allocation: arrays in, arrays out."""
