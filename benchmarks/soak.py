"""Runs a whole line for a long time and shows each process's memory."""

import argparse
import signal
import tempfile
import time

import numpy as np
import psutil

from benchmarks.peers import table
from tests.rig import Rig, free_port, metric

CONFIG = """
journal = {{folder = ".", keep = 500}}
archive = {{folder = "no-reads", most_bytes = 5000000}}
outputs.stream = {{kind = "redis", url = "{url}", keep = 200}}
outputs.plc = {{kind = "tcp_server", port = 0}}
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        server, port, roles = rig.redis(), free_port(), ("detector", "decoder", "jobs")
        processes = {"Redis": server.process, **dict(zip(roles, rig.workers(server.url, *roles), strict=True))}
        config = rig.write("soak.toml", CONFIG.format(url=server.url))
        options = "--parts", 0, "--spoil", 25, "--redis", server.url, "--config", config, "--metrics-port", port
        processes["station"] = rig.dmline("demo", *options)
        samples = []
        for _ in range(180):
            time.sleep(args.minutes / 3)
            samples.append([psutil.Process(p.popen.pid).memory_info().rss / 2**20 for p in processes.values()])
        frames = [metric(port, f"dmline_frames_{name}_total") for name in ("handled", "dropped")]
        station = processes["station"]
        station.signal(signal.SIGTERM)
        time.sleep(15)
    sixths = np.median(np.reshape(samples, (6, 30, -1)), axis=1).T
    headings = [f"to minute {args.minutes * (i + 1) / 6:g}" for i in range(6)]
    table(
        ["resident MB", *headings],
        ([name, *(f"{mb:.0f}" for mb in row)] for name, row in zip(processes, sixths, strict=True)),
    )
    print(f"\n{frames[0]:.0f} frames handled, {frames[1]:.0f} dropped. {station.out[-1]}")
    print(f"The station's exit status was {station.popen.returncode}. Its log:\n{station.log}")


if __name__ == "__main__":
    main()
