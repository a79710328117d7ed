"""Start TensorBoard `with` or `without` profboard, and print the seconds until it has listed its tabs."""

import json
import sys
import time
from http.client import HTTPConnection
from importlib.metadata import entry_points
from urllib.parse import urlsplit

from tensorboard import default, program

if __name__ == "__main__":
    # TensorBoard's own imports take the same second either way, and would only add their scatter.
    started = time.perf_counter()
    wanted, logdir = sys.argv[1] == "with", sys.argv[2]
    installed = entry_points(group="tensorboard_plugins")
    plugins = [point.load() for point in installed if wanted or not point.value.startswith("profboard.")]
    board = program.TensorBoard(plugins=[*default.get_static_plugins(), *plugins])
    board.configure(
        ["tensorboard", f"--logdir={logdir}", "--host=127.0.0.1", "--port=0", "--load_fast=false"]
    )
    connection = HTTPConnection(urlsplit(board.launch()).netloc)
    connection.request("GET", "/data/plugins_listing")
    tabs = json.load(connection.getresponse())
    print(time.perf_counter() - started)
    if ("profiler" in tabs) != wanted:
        sys.exit(f"unexpected tabs: {', '.join(tabs)}")
