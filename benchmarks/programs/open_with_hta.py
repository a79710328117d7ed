"""Load a trace with HolisticTraceAnalysis. Prints the events that it found.

Its analyses are left out, in its favour: its temporal breakdown fails an assertion on these traces.
"""

import sys

from hta.trace_analysis import TraceAnalysis

if __name__ == "__main__":
    analysis = TraceAnalysis(trace_files={0: sys.argv[1]}, include_last_profiler_step=True)
    print(len(analysis.t.get_trace(0)))
