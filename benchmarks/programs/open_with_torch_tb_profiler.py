"""What torch-tb-profiler does to a trace before it shows any view. Prints the events that it found.

TensorBoard's start and the copy of the result from its loading process are left out, in its favour.
"""

import sys
import tempfile

from torch_tb_profiler.profiler.data import RunProfileData
from torch_tb_profiler.profiler.run_generator import RunGenerator

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        data = RunProfileData.parse("worker0", None, sys.argv[1], cache)
        RunGenerator("worker0", None, data).generate_run_profile()
    print(len(data.events))
