"""Holds `mmshim doctor --json` against nvidia-smi."""

import json
import os
import subprocess
import sys
from pathlib import Path

build = Path(os.environ.get("BUILD") or Path(__file__).resolve().parents[3] / "build")
# nvidia-smi lists every GPU, in the order of the bus.
environment = {**os.environ, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
environment.pop("CUDA_VISIBLE_DEVICES", None)


def output_of(*command):
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=80)
    assert run.returncode == 0, run
    return run.stdout


def values_of(label, text):
    pairs = (line.partition(":") for line in text.splitlines())
    return [value.strip() for name, _, value in pairs if name.strip() == label]


print(output_of(build / "mmshim", "doctor", sys.executable))
found = json.loads(output_of(build / "mmshim", "doctor", "--json"))
query = "--query-gpu=name,memory.total,compute_cap,driver_version"
rows = output_of("nvidia-smi", query, "--format=csv,noheader,nounits").splitlines()
details = output_of("nvidia-smi", "-q")
modes = values_of("Addressing Mode", details)

driver = found["drivers"]["nvidia"]
assert driver["state"] == "ready", driver
# A compatibility package can make libcuda newer than the kernel's driver.
for version in values_of("CUDA Version", details):
    assert float(driver["version"]) >= float(version.split()[0]), (driver, version)
assert len(found["gpus"]) == len(rows) > 0, (found["gpus"], rows)

for index, (gpu, row) in enumerate(zip(found["gpus"], rows)):
    name, mebibytes, generation, release = (cell.strip() for cell in row.split(","))
    assert (gpu["name"], gpu["compute_capability"]) == (name, generation), (gpu, row)
    assert driver["release"] in (release, None), (driver, row)
    # nvidia-smi also counts what the driver reserves, and has no figure for an integrated GPU.
    if mebibytes.isdigit():
        assert 0.9 <= gpu["memory"] / (int(mebibytes) << 20) <= 1.001, (gpu, row)
    model = {"None": "managed", "HMM": "hmm", "ATS": "coherent"}.get(modes[index] if modes else "")
    if model and gpu["concurrent_managed"]:
        assert gpu["model"] == model, (gpu, modes)
    placements = {verdict["source"]: verdict["placement"] for verdict in gpu["verdicts"]}
    assert placements["device"] == "managed", gpu

assert bool(found["hmm_needs"]) == any(not gpu["pageable"] for gpu in found["gpus"]), found
assert 0 < found["host_limit"] < found["job_memory"], found
print("doctor agrees with nvidia-smi on", len(rows), "GPU")
