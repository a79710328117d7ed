"""A 50 MB trace, cold, with `profboard overview`, beside both peers."""

from collections.abc import Iterator

from benchmarks.harness.comparing import cold_overview, readers, speed_up
from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import MB, Input, plain_and_gzipped
from benchmarks.harness.peers import peers_python


def prepare(options: Options) -> list[Input]:
    peers_python()
    return [trace for kind in options.kinds for trace in plain_and_gzipped(kind, options.scaled(50 * MB))]


def run(options: Options) -> Iterator[Figure]:
    for trace in prepare(options):
        ours = cold_overview(trace, options)
        yield Figure(f"{trace.description}: profboard", ours.wall_s, "s")
        peers = readers(trace, options)
        for peer, theirs in peers.items():
            yield Figure(
                f"{trace.description}: {peer.name}", theirs.wall_s, "s", bound="≥" if theirs.stopped else None
            )
        faster = next(iter(peers.values()))
        yield speed_up(
            f"{trace.description}: speed against the faster peer", ours, faster, Target("at least", 4)
        )
