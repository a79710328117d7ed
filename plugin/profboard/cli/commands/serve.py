"""Serve the Profiler tab alone, without TensorBoard's other plugins."""

import argparse
from pathlib import Path

from tensorboard import program
from tensorboard.plugins.core import core_plugin

from profboard.web.loader import ProfilerLoader


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logdir", metavar="LOGDIR")
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1")
    parser.add_argument("--port", type=int, help="default: the first free one from 6006")
    parser.add_argument("--path-prefix", metavar="PREFIX", help="serve under this path")
    parser.add_argument(
        "--cache",
        dest="profiler_cache",
        metavar="PATH",
        help="default: PROFBOARD_CACHE, else the user's cache",
    )


def run(arguments: argparse.Namespace) -> int:
    flags = {key: getattr(arguments, key) for key in ("host", "port", "path_prefix", "profiler_cache")}
    argv = [f"--{key}={value}" for key, value in flags.items() if value is not None]
    server = program.TensorBoard(plugins=[ProfilerLoader(arguments.logdir), core_plugin.CorePluginLoader()])
    # No plugin here uses event files, so TensorBoard's own reader gets a folder without any.
    argv.append(f"--logdir={Path(__file__).parent}")
    server.configure(["profboard", *argv, "--load_fast=false", "--reload_interval=0"])
    return 1 if server.main() else 0
