"""MSI files of a made-up antenna."""

import numpy as np


def msi_text(tilt_deg, width_deg=65, height_deg=7, gain="17.5 dBi"):
    off = (np.arange(360) + 180) % 360 - 180
    down = (np.arange(360) - tilt_deg + 180) % 360 - 180
    cuts = {
        "HORIZONTAL": np.minimum(12 * (off / width_deg) ** 2, 30),
        "VERTICAL": np.where(abs(off) <= 90, np.minimum(12 * (down / height_deg) ** 2, 20), 30),
    }
    lines = ["NAME Test panel", "FREQUENCY 3500", f"GAIN {gain}", "TILT ELECTRICAL"]
    for name, cut in cuts.items():
        lines += [f"{name} 360", *(f"{angle}.0 {loss:.2f}" for angle, loss in enumerate(cut))]
    return "\r\n".join(lines) + "\r\n"


def write_antenna(folder, tilts=(0, 4, 8, 12), **shape):
    folder.mkdir(parents=True, exist_ok=True)
    for tilt in tilts:
        (folder / f"panel_{tilt:02}T.msi").write_text(msi_text(tilt, **shape))
    return folder
