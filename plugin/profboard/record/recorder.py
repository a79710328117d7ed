"""Take a job through a recording: time some steps, record some lightly and some in detail, and let go."""

import atexit
import contextlib
import itertools
import json
import multiprocessing.util
import os
import shlex
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from profboard.record import inventory, patches, summary, timing
from profboard.record.cuda import Allocator
from profboard.record.failures import ignoring_warnings, tell, warn, warning_on_failure
from profboard.record.files import atomically, current_rank, process_group
from profboard.record.handler import save_snapshot
from profboard.record.options import Options
from profboard.record.steps import Pacer, StepWatcher
from profboard.record.tracing import Deadline, Trace

_NOTES_VERSION = 1
_MOST_CAPTURES = 64
_ENDED = "The job ended"
# A recorded step is given up on after this many usual ones, or these seconds if that is longer.
_OVERDUE_STEPS = 20
_OVERDUE_SECONDS = 10.0
_recordings = itertools.count()


class Recorder:
    def __init__(self, options: Options, is_child: bool = False) -> None:
        import torch

        self._torch, self._options, self._folder = torch, options, Path(options.logdir)
        self._is_child, self._process = is_child, os.getpid()
        self._serial = next(_recordings)
        self._is_open, self._is_busy = True, False
        self._undo = contextlib.ExitStack()
        self._watcher = StepWatcher(self._on_step)
        self._allocator: Allocator | None = None
        self._capture: contextlib.ExitStack | None = None
        self._captures = self._kept_rank = 0
        self._device: Any = None
        self._trace: Trace | None = None
        self._deadline: Deadline | None = None
        self._leader: Pacer | None = None
        """The one with the most steps so far, which is followed once it has enough."""
        self._forget()

    def _forget(self) -> None:
        self._schedule: Iterator[None] | None = None
        self._clock: timing.StepClock | None = None
        self._plan = timing.Plan(self._options)
        self._span = str(time.time_ns())
        self._notes: dict[str, Any] = {}
        self._recorded: dict[bool, list[int]] = {}
        """The steps that were saved, in the light trace and in the detailed one."""
        self._has_saved_notes = self._is_complete = self._expects_updates = False

    def open(self) -> None:
        torch, undo = self._torch, self._undo
        if torch.autograd._profiler_enabled():
            self._is_open = False
            self._options.dismiss_lookout()
            tell("Nothing is recorded, because the job is using PyTorch's profiler itself.")
            return
        atexit.register(self.stop, _ENDED)
        undo.callback(atexit.unregister, self.stop)
        os.register_at_fork(after_in_child=self._in_forked_child)
        undo.callback(self._watcher.close)
        self._watcher.open()
        profilers = torch.autograd.profiler
        undo.callback(patches.wrap(profilers.profile, "_prepare_trace", self._before_a_profiler))
        for emitter in (profilers.emit_nvtx, profilers.emit_itt):
            undo.callback(patches.wrap(emitter, "__enter__", self._before_a_profiler))
        with warning_on_failure("CUDA's graphs and allocator are not followed"):
            undo.callback(patches.wrap(torch.cuda.CUDAGraph, "capture_begin", self._begin_capture))
            undo.callback(patches.wrap(torch.cuda.CUDAGraph, "capture_end", self._end_capture))
            undo.callback(patches.wrap(torch.cuda.CUDAGraph, "replay", self._watcher.replay))
            self._allocator = Allocator(self._on_out_of_memory)

    def stop(self, reason: str | None) -> None:
        """Ends the recording now, and keeps what there is. Without a reason, the user is not told."""
        if not self._is_open:
            return
        self._is_open = False
        with warning_on_failure("the profiler was not stopped"):
            self._end_trace()
        with warning_on_failure("the step times were not saved"):
            if self._clock and self._clock.host_ns and self._is_chosen:
                self._note_times()
        with warning_on_failure("not every hook was removed"):
            if self._allocator:
                self._allocator.close()
            self._undo.close()
        with warning_on_failure("the recording was not summed up"):
            if reason and self._speaks:
                self._sum_up(reason)
        self._schedule = self._clock = None

    # Which process records

    @property
    def _is_of_the_job(self) -> bool:
        """Of the job's children, only those that have joined a process group are its ranks."""
        return os.getpid() == self._process and (not self._is_child or self._has_joined)

    @property
    def _has_joined(self) -> bool:
        return self._schedule is not None or process_group() is not None

    @property
    def _rank(self) -> int:
        """It is kept, as the job may end its process group before the recording is over."""
        return self._kept_rank if self._schedule else current_rank() or 0

    @property
    def _is_chosen(self) -> bool:
        return self._is_of_the_job and (self._options.ranks is None or self._rank in self._options.ranks)

    @property
    def _speaks(self) -> bool:
        return self._is_of_the_job and self._rank == min(self._options.ranks or [0])

    def _in_forked_child(self) -> None:
        if self._allocator:
            self._allocator.after_fork()
        if self._is_open and not self._schedule and not process_group():
            self._is_child, self._process, self._leader = True, os.getpid(), None
        elif self._is_open:
            # The trace and the files are the parent's.
            self._is_open = False
            with contextlib.suppress(Exception):
                self._undo.close()
                if self._allocator:
                    self._allocator.close()

    # The steps

    def _on_step(self, pacer: Pacer) -> None:
        if not self._is_open or self._is_busy:
            return
        self._is_busy, has_failed = True, True
        try:
            with warning_on_failure("the recording has failed, and the job goes on"):
                self._advance(pacer)
                has_failed = False
        finally:
            self._is_busy = False
            if has_failed:
                self.stop("The recording ended")
        if self._is_complete and not self._expects_updates:
            self.stop("The recording is over")
            if self._options.stop:
                self._stop_the_job()

    def _advance(self, pacer: Pacer) -> None:
        if pacer is not self._leader:
            if (
                pacer.basis == "module"
                and self._leader
                and (self._schedule or pacer.step <= self._leader.step)
            ):
                return
            self._options.dismiss_lookout()
            self._discard()
            self._leader = pacer
        # A step early, because looking the job over empties the processor's caches.
        if not self._schedule and pacer.step >= self._plan.skipped_steps - 1:
            self._follow(pacer)
        if self._schedule:
            next(self._schedule, None)

    def _follow(self, pacer: Pacer) -> None:
        if not self._is_of_the_job:
            self.stop(None)
            return
        self._expects_updates = pacer.basis == "module" and bool(inventory.alive(self._torch.optim.Optimizer))
        if pacer.basis == "module":
            if self._expects_updates and self._watcher.saw_gradients:
                # These calls accumulate gradients for the first update.
                self._watcher.watch_calls(None)
                return
            self._watcher.watch_calls(type(pacer.subject()))
        group, first = process_group(), min(self._options.ranks or [0])
        if (
            self._rank == 0
            and first >= (group.get_world_size() if group else 1)
            and (group or current_rank() is None)
        ):
            warn(f"nothing is recorded, because the job has no rank {first}")
        if self._is_child:
            # A process that multiprocessing has forked ends without `atexit`.
            multiprocessing.util.Finalize(None, self.stop, (_ENDED,), exitpriority=0)
        self._kept_rank, self._device = self._rank, inventory.device_of(pacer.subject())
        self._schedule = self._take_steps(pacer)

    def _discard(self) -> None:
        """What was recorded turns out to be a prelude, such as an evaluation before the training."""
        if self._schedule:
            self._end_trace(save=False)
            for path in self._folder.glob(f"{self._stem}.*"):
                path.unlink()
            self._forget()

    def _take_steps(self, pacer: Pacer) -> Iterator[None]:
        """A step of the job runs at each `yield`. Ranks that do not record count along, to stop together."""
        self._keep_history(False)
        with ignoring_warnings():
            settings = inventory.settings(pacer.subject() if pacer.basis == "optimizer" else None)
            self._notes = {"step_basis": pacer.basis, "versions": inventory.versions(), "settings": settings}

        def agree(question: str, own_answer: Any) -> Any:
            return timing.agreed(f"{self._serial}/{pacer.basis}/{pacer.step}/{question}", own_answer)

        self._span, workers, prefetched = agree("start", [self._span, *inventory.prefetching()])
        self._plan = plan = timing.Plan(self._options, workers, prefetched)
        yield from itertools.repeat(None, (pacer.step < plan.skipped_steps) + plan.draining_steps)

        self._clock = clock = timing.StepClock(self._device)
        clock.end_step()
        light_steps = None
        while light_steps is None:
            clock.begin_step()
            yield
            clock.end_step()
            if len(clock.host_ns) >= plan.timed_steps:
                light_steps = agree("light steps", plan.light_steps(clock.host_ns))
        if self._is_chosen:
            self._note_times()
        usual_ns, self._clock = statistics.fmean(clock.host_ns[-plan.timed_steps :]), None

        self._prepare_trace(detailed=False)
        for warm_up_steps in itertools.count(1):
            began = time.perf_counter_ns()
            yield
            if agree("warm", plan.is_warm(warm_up_steps, (time.perf_counter_ns() - began) / usual_ns)):
                break
        yield from self._record_steps(pacer, light_steps)

        if self._is_chosen:
            with warning_on_failure("the bytes of the parameters were not counted"), ignoring_warnings():
                self._save_notes(memory=inventory.held_bytes(self._known))
        self._prepare_trace(detailed=True)
        # The ranks fall into step again after saving.
        yield
        yield from self._record_steps(pacer, plan.detailed_steps)
        self._is_complete = True
        self._watcher.watch_calls(None)

    def _prepare_trace(self, detailed: bool) -> None:
        if self._is_chosen:
            self._keep_history(detailed)
            self._trace = Trace(detailed, self._device)

    def _record_steps(self, pacer: Pacer, count: int) -> Iterator[None]:
        if self._trace:
            self._trace.start()
            # After the start, since the profiler follows the threads that it finds.
            usual_seconds = max(self._notes["unprofiled_steps_ns"]) / 1e9
            self._deadline = Deadline(max(_OVERDUE_SECONDS, _OVERDUE_STEPS * usual_seconds), self._on_overdue)
        for _ in range(count):
            if self._trace and self._deadline:
                self._deadline.extend()
                self._trace.begin_step(pacer.step)
            yield
            if self._trace:
                self._trace.end_step()
        self._end_trace()

    def _on_overdue(self) -> None:
        torch = self._torch
        with warning_on_failure("the profiler was not stopped"):
            # In a backward pass, the thread's state is autograd's copy.
            is_unsafe = torch._C._current_graph_task_id() != -1 or torch.compiler.is_compiling()
            if (
                self._trace
                and os.getpid() == self._process
                and not (self._is_busy or self._capture or is_unsafe)
            ):
                warn("a step is taking far longer than the others, so its trace ends here")
                self._end_trace()

    def _stop_the_job(self) -> None:
        if threading.current_thread() is not threading.main_thread():
            warn("the steps run outside the main thread, so only that thread is stopped")
        raise SystemExit(0)

    # The files

    @property
    def _stem(self) -> str:
        return f"rank{self._rank}.{self._span}"

    def _end_trace(self, save: bool = True) -> None:
        trace, self._trace = self._trace, None
        if trace is None:
            return
        try:
            trace.stop()
        finally:
            if self._deadline:
                self._deadline.cancel()
        stem = self._stem + ".detailed" * trace.is_detailed
        if save and trace.steps and trace.save(self._folder, stem, self._known):
            self._recorded[trace.is_detailed] = trace.steps
            if trace.is_detailed:
                save_snapshot(self._folder, self._stem)
                self._save_notes(modules=trace.classes)
        self._keep_history(False)

    @property
    def _known(self) -> list[Any]:
        return [self._leader.subject()] if self._leader else []

    def _note_times(self) -> None:
        assert self._clock and self._leader
        times = self._clock.last_ns(self._plan.timed_steps)
        self._save_notes(
            first_unprofiled_step=self._leader.step - len(times),
            unprofiled_steps_ns=times,
            settled=timing.has_settled(times) if self._options.skip is None else None,
        )

    def _save_notes(self, **more: Any) -> None:
        self._notes |= more
        with warning_on_failure(f"the step times were not saved in {self._folder}"):
            with atomically(self._folder / f"{self._stem}.run_notes.json") as file:
                file.write(json.dumps({"version": _NOTES_VERSION, **self._notes}, indent=1).encode())
            self._has_saved_notes = True

    # The job's own profiler, CUDA graphs and memory

    def _before_a_profiler(self, original: Callable[..., Any], profiler: Any, *arguments: Any) -> Any:
        """PyTorch has one profiler, and the job's comes first."""
        if not self._is_busy and getattr(profiler, "enabled", True):
            self.stop("The job started PyTorch's profiler itself")
        return original(profiler, *arguments)

    def _begin_capture(
        self, original: Callable[..., Any], graph: Any, *arguments: Any, **keywords: Any
    ) -> Any:
        """A replay shows only kernels. The capture shows the operators and the code that they came from."""
        with contextlib.ExitStack() as capture:
            with warning_on_failure("the capture of a CUDA graph is not recorded"):
                capture.enter_context(self._watcher.capturing(graph))
                if self._is_open and self._is_chosen and not (self._trace or self._capture):
                    self._trace_capture(capture)
            result = original(graph, *arguments, **keywords)
            self._capture = capture.pop_all()
        return result

    def _trace_capture(self, capture: contextlib.ExitStack) -> None:
        self._captures += 1
        if self._captures == _MOST_CAPTURES + 1:
            warn(f"only the first {_MOST_CAPTURES} captures of CUDA graphs are recorded")
        if self._captures > _MOST_CAPTURES:
            return
        # As torch.profiler does for Inductor's graphs, which crash when CUPTI is torn down and set up again.
        os.environ.setdefault("DISABLE_CUPTI_LAZY_REINIT", "1")
        os.environ.setdefault("TEARDOWN_CUPTI", "0")
        self._is_busy = True
        try:
            trace = Trace(detailed=True)
        finally:
            self._is_busy = False

        def save() -> None:
            with warning_on_failure("the capture of a CUDA graph was not saved"):
                trace.stop()
                trace.save(self._folder / "capture_traces", f"rank{self._rank}.{time.time_ns()}", self._known)

        capture.callback(save)
        trace.start()

    def _end_capture(self, original: Callable[..., Any], graph: Any) -> Any:
        capture, self._capture = self._capture, None
        with capture or contextlib.nullcontext():
            return original(graph)

    def _keep_history(self, is_wanted: bool) -> None:
        if self._allocator:
            self._allocator.keep_history(is_wanted)

    def _on_out_of_memory(self) -> None:
        """It runs before the error is raised. A job may survive one, so the last snapshot is kept."""
        with warning_on_failure("no memory snapshot was saved"):
            stem = f"rank{self._rank}.{self._options.began_ns}"
            path = self._folder / f"{stem}.snapshot.pickle"
            is_first = not path.exists()
            if self._is_chosen and save_snapshot(self._folder, stem, without_history=True) and is_first:
                tell(f"The GPU is out of memory. To see why: profboard memory {shlex.quote(str(path))}")

    # What the user is told

    def _sum_up(self, reason: str) -> None:
        leader = self._leader
        if not self._has_saved_notes and not self._recorded:
            if self._notes.get("unprofiled_steps_ns"):
                tell(f"Nothing could be saved in {self._folder}.")
            elif not summary.has_new_files(self._options) and not self._may_be_a_prelude(reason):
                self._options.dismiss_lookout()
                tell(f"Nothing was recorded. {reason} {self._how_far()}")
            return
        assert leader
        unit = f"an update of {leader.name}" if leader.basis == "optimizer" else f"a call of {leader.name}"
        times, first = self._notes["unprofiled_steps_ns"], self._notes["first_unprofiled_step"]
        timed = summary.step_numbers([*range(first, first + len(times))])
        unsteady = ", which had not settled" * (self._notes["settled"] is False)
        lines = [] if self._is_complete else [f"{reason} {self._how_far()}"]
        lines.append(
            f"A step, {unit}, takes {summary.duration(statistics.fmean(times))} without the profiler "
            f"(the mean of {timed}{unsteady})."
        )
        for detailed, steps in self._recorded.items():
            purpose = "with stacks and memory" if detailed else "for timing"
            lines.append(f"Recorded {summary.step_numbers(steps)} {purpose}.")
        if self._recorded:
            worker = f"rank{self._rank}"
            findings = summary.top_findings(self._options, worker, self._span) if self._is_complete else []
            lines += findings + summary.how_to_open(self._options, self._span, can_view=bool(findings))
        tell("\n".join(lines))

    def _may_be_a_prelude(self, reason: str) -> bool:
        """A launch script may import torch only to count the GPUs. The lookout knows when the job ends."""
        is_uneventful = reason == _ENDED and not self._watcher.saw_compiled_function
        return is_uneventful and os.getpid() != self._options.process and self._options.has_lookout

    def _how_far(self) -> str:
        if self._leader is None and self._watcher.saw_compiled_function:
            return "before any step. Modules that a compiled function calls do not count as steps."
        if self._leader is None:
            return "before any step: no optimizer made an update, and no module with parameters was called."
        return (
            f"in step {self._leader.step}, and a whole recording takes {self._plan.least_steps} steps or "
            "more. --skip and --steps change that."
        )
