"""Prints the ratios and peak memory as a Markdown table."""


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the quick subset")


def pytest_configure(config):
    config.measured = []


def pytest_terminal_summary(terminalreporter, config):
    write = terminalreporter.write_line
    write("| Case | Ours, ms | Peak, MB | Peer | Peer, ms | Speed-up | Floor |")
    write("|---|--:|--:|---|--:|--:|--:|")
    for case, ours, peak, peers in config.measured:
        lead = f"{case.name} | {ours * 1e3:,.3f} | {peak / 1e6:,.0f}"
        if not peers:
            write(f"| {lead} | | | | |")
        for rank, name in enumerate(sorted(peers, key=peers.get)):
            ratio = peers[name] / ours
            floor = case.floors.get(name, case.floors.get("fastest") if rank == 0 else None)
            verdict = "" if floor is None else f"{floor:g}" + " missed" * (ratio < floor)
            write(f"| {lead} | {name} | {peers[name] * 1e3:,.2f} | {ratio:,.1f} | {verdict} |")
            lead = "| |"
