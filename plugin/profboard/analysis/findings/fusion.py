"""Rules for work that moves more memory than it needs to, because its operators run one by one."""

import math

import numpy as np

from profboard.analysis.findings.budget import MAJOR_SHARE, Budget, Finding
from profboard.analysis.findings.work import Work
from profboard.analysis.shared.replay.targets import by_thread
from profboard.analysis.shared.replay.worker import Change, HostChange
from profboard.facts.kernels import is_replayed
from profboard.model.arrays import Ints, Mask, count_by, lookup, max_by, sorted_unique
from profboard.model.events import Kind, Phase
from profboard.model.intervals import NEVER
from profboard.model.nesting import enclosing, outermost, subtree_sums
from profboard.model.roles import MATRIX_FAMILIES, Role
from profboard.model.units import format_bytes, format_share, listed

_PASS_FAMILIES = ("elementwise", "normalisation", "reduction", "softmax", "copy")
_HEAVY = Role.LAYER | Role.BACKEND | Role.ATTENTION
_COMPILED = Role.COMPILED_REGION | Role.GRAPH_CALL
# A fused chain still makes its longest pass, at best more efficiently. Of the other passes, only those
# remain whose results are needed later, as by the backward pass.
_LONGEST_PASS_LEFT, _OTHER_PASSES_LEFT = (1.0, 0.95, 0.8), (0.35, 0.2, 0.05)
_FUSED_LAUNCHING_LEFT = (0.55, 0.4, 0.25)
# Compiled code also launches its other kernels without Python's modules and autograd's nodes.
_MODEL_LAUNCHING_LEFT = (0.8, 0.65, 0.5)
# What a job that is compiled already leaves eager is usually meant to be.
_LEAST_SHARE_IF_COMPILED = 0.25
_LONGEST_DISPATCH_NS = 200_000

# Fused attention repeats one product in backward, but stores no scores, and skips what a causal mask hides.
_PRODUCTS_LEFT, _SCORE_PASSES_LEFT = (0.95, 0.8, 0.65), (0.3, 0.1, 0.0)

# Fewer classes than this are a classifier's, and no vocabulary.
_LEAST_VOCABULARY = 4096
# The float32 logits, their log-probabilities and their gradient. A fused loss makes two passes, not five.
_LOGIT_COPIES, _LOSS_LEFT = 3, (0.6, 0.45, 0.3)
_DOMINANT_MEMORY_SHARE, _LEAST_LOGIT_BYTES = 0.25, 64 << 20


def unfused_elementwise(budget: Budget) -> Finding | None:
    host, device = budget.profile.host, budget.profile.device
    table, (rows, is_pass) = (
        (host, _operators(budget)) if budget.device is None else (device, _kernels(budget))
    )
    # Anything else that computes ends a chain.
    chain = np.cumsum(~is_pass | (np.diff(table.track[rows], prepend=-1) != 0))[is_pass]
    rows = rows[is_pass]
    is_chained = count_by(chain, int(chain.max(initial=0)) + 1)[chain] > 1
    rows, chain = rows[is_chained], np.unique(chain[is_chained], return_inverse=True)[1]
    durations = table.end[rows] - table.start[rows]
    total, chains = int(durations.sum()), int(chain.max(initial=-1)) + 1
    is_compiled = host.has_any(_COMPILED) or device.has_any(Role.GENERATED)
    if total <= is_compiled * _LEAST_SHARE_IF_COMPILED * budget.windows.length:
        return None
    if budget.device is None:
        work = Work(budget, by_thread(host, rows))
    else:
        light = outermost(host, host.having(Role.TENSOR_OPERATOR) & ~host.having(_HEAVY))
        operators = enclosing(host, device.operator[rows], light)
        work = Work(budget, by_thread(host, operators[operators >= 0]), rows)
    longest = max_by(chain, durations, chains).sum() / total
    left = longest * np.array(_LONGEST_PASS_LEFT) + (1 - longest) * np.array(_OTHER_PASSES_LEFT)
    # Where too many launches are a finding of their own, that has the credit for making fewer.
    launching, model = _FUSED_LAUNCHING_LEFT if "launch_bound" not in budget.fixes else (1, 1, 1), NEVER
    if budget.device is not None and not is_compiled and "launch_bound" not in budget.fixes:
        phases = budget.scope.phases
        model = (phases.of(Phase.FORWARD) | phases.of(Phase.BACKWARD)) - budget.other_costs
    fewer = (
        " The host would also have fewer to launch."
        if (model & budget.late & budget.windows).length > total
        else ""
    )
    what, modules = "operators" if budget.device is None else "kernels", work.module_classes()
    where = f" Most of their time is in {listed(modules)}." if modules else ""
    return budget.finding(
        work.claim(),
        lambda case: Change.together(
            [
                work.change(left[case], launching[case]),
                Change((HostChange(model, _MODEL_LAUNCHING_LEFT[case]),)),
            ]
        ),
        kind="unfused_elementwise",
        title=f"Elementwise {what} run one by one",
        evidence=(
            f"{budget.count(len(rows))} elementwise, cast, normalisation and reduction {what} take "
            f"{budget.time_and_share(total)}. Each makes its own pass over memory, but they could be fused "
            f"into {budget.counted(chains, what.removesuffix('s'))}.{fewer}{where}"
        ),
        source=work.source(),
        **budget.advise("compile"),
        view="operators" if budget.device is None else "kernels",
    )


def _may_fuse(budget: Budget, operators: Ints, phases: Ints) -> Mask:
    host = budget.profile.host
    is_apart = enclosing(host, operators, host.having(_COMPILED | Role.NAN_CHECK | Role.BATCHED_UPDATE)) >= 0
    return ~is_apart & ~np.isin(phases, [Phase.OPTIMIZATION, Phase.DATALOADER])


def _kernels(budget: Budget) -> tuple[Ints, Mask]:
    """In the order of each stream, and which of them are passes that a compiler could fuse."""
    host, device = budget.profile.host, budget.profile.device
    rows = np.flatnonzero(budget.device_work & device.of_kind(Kind.KERNEL))
    operators = device.operator[rows]
    is_pass = device.of_family(*_PASS_FAMILIES)[rows] & ~host.having(_HEAVY, operators)
    is_pass &= host.having(Role.TENSOR_OPERATOR, operators) | device.having(Role.GENERIC, rows)
    if device.has_any(Role.GENERATED):
        is_pass &= ~is_replayed(budget.profile)[rows]
    return rows, is_pass & _may_fuse(budget, operators, budget.scope.device_phases[rows])


def _operators(budget: Budget) -> tuple[Ints, Mask]:
    """As `_kernels`, for a CPU job. Views do no work, and so end no chain."""
    host = budget.profile.host
    rows = np.flatnonzero(outermost(host, host.having(Role.TENSOR_OPERATOR)) & budget.scope.host_events)
    passes, is_heavy = (
        subtree_sums(host, host.having(role).view(np.int8))[rows] > 0 for role in (Role.ONE_PASS, _HEAVY)
    )
    # Many operators, such as a sort or the backward of an RNN, make a copy beside their real work.
    is_pass = outermost(host, host.having(Role.ONE_PASS))
    in_passes = subtree_sums(host, host.duration * is_pass)[rows]
    is_heavy |= passes & (host.duration[rows] - in_passes > np.maximum(in_passes, _LONGEST_DISPATCH_NS))
    rows, is_heavy = rows[passes | is_heavy], is_heavy[passes | is_heavy]
    return rows, ~is_heavy & _may_fuse(budget, rows, budget.scope.phases.at(host.start[rows]))


def unfused_attention(budget: Budget) -> Finding | None:
    host = budget.profile.host
    if not host.has_any(Role.SOFTMAX):
        return None
    is_product = host.having(Role.HAS_COST) & ~host.having(Role.ONE_PASS | Role.ATTENTION | Role.BACKEND)
    rows = np.flatnonzero(outermost(host, is_product | host.having(Role.SOFTMAX)) & budget.scope.host_events)
    is_batched = host.having(Role.BATCHED_PRODUCT, rows)
    at = np.flatnonzero(is_batched[:-2] & host.having(Role.SOFTMAX, rows[1:-1]) & is_batched[2:])
    at = at[host.track[rows[at]] == host.track[rows[at + 2]]]
    if not len(at):
        return None
    first, softmax, second = rows[at], rows[at + 1], rows[at + 2]
    products = Work(budget, by_thread(host, np.r_[first, second])).with_backward()
    passes = Work.between(budget, host.end[first], host.start[second], host.track[first]).with_backward()
    whole, shape = products | passes, _largest_shape(budget, softmax)
    times = budget.count(len(at))
    fell_back = 2 * (enclosing(host, softmax, host.having(Role.ATTENTION)) >= 0).sum() > len(softmax)
    return budget.finding(
        whole.claim(),
        lambda case: Change.together(
            [
                products.change(_PRODUCTS_LEFT[case], _FUSED_LAUNCHING_LEFT[case]),
                passes.change(_SCORE_PASSES_LEFT[case], _SCORE_PASSES_LEFT[case]),
            ]
        ),
        kind="unfused_attention",
        title="Attention stores its whole score matrix",
        evidence=(
            f"A product, a softmax and a product{f' over scores of shape {shape}' if shape else ''} run as "
            "separate "
            f"operators, {'once' if times == '1' else f'{times} times'}{budget.per_step}. They take "
            f"{budget.time_and_share(whole.time_ns)}, and "
            f"{format_share(passes.time_ns / max(whole.time_ns, 1))} "
            "of that goes to reading and writing the scores."
        ),
        source=whole.source(),
        **budget.advise("attention_backend" if fell_back else "fused_attention"),
        view="operators",
    )


def large_logits(budget: Budget) -> Finding | None:
    host, device = budget.profile.host, budget.profile.device
    rows = np.flatnonzero(host.having(Role.LOG_SOFTMAX) & budget.scope.host_events)
    losses = enclosing(host, rows, outermost(host, host.having(Role.LOSS)))
    rows, losses = rows[losses >= 0], losses[losses >= 0]
    shape = _largest_shape(budget, rows)
    # A loss takes its classes in the second dimension.
    if not len(rows) or (shape and (len(shape) < 2 or shape[1] < _LEAST_VOCABULARY)):
        return None
    # The logits come from the last product before the loss, unless that ran in a compiled graph.
    before = np.flatnonzero(outermost(host, host.having(Role.LAYER | _COMPILED)))
    maker = lookup(before, np.searchsorted(before, losses) - 1)
    is_known = lookup(host.track, maker) == host.track[losses]
    start = np.minimum(np.where(is_known, lookup(host.end, maker), host.start[losses]), host.start[losses])
    work = Work.between(budget, start, host.end[losses], host.track[losses]).with_backward()
    work.kernels = work.kernels[~device.of_family(*MATRIX_FAMILIES)[work.kernels]]

    held = _LOGIT_COPIES * 4 * math.prod(shape) if shape else 0
    peak = int(budget.detailed.profile.memory.allocated.max(initial=0))
    fills_memory = peak >= held >= max(_DOMINANT_MEMORY_SHARE * peak, _LEAST_LOGIT_BYTES)
    if not fills_memory and work.time_ns < MAJOR_SHARE * budget.windows.length:
        return None
    evidence = f"The loss, with the casts of its logits, takes {budget.time_and_share(work.time_ns)}."
    if shape:
        evidence += (
            f" The logits have the shape {shape}, and the loss needs about {format_bytes(held)} for them"
        )
        evidence += f", which is {format_share(held / peak)} of the peak." if 0 < held <= peak else "."
    return budget.finding(
        work.claim(),
        lambda case: work.change(_LOSS_LEFT[case], 1),
        kind="large_logits",
        title=f"Vocabulary-sized logits take much of the {'memory' if fills_memory else 'step'}",
        at_stake_bytes=held if fills_memory else None,
        evidence=evidence,
        source=work.source(),
        **budget.advise("fused_loss"),
        view="memory" if fills_memory else "operators",
    )


def _largest_shape(budget: Budget, rows: Ints) -> list[int]:
    """Of these operators' first inputs. Empty where no shapes were recorded."""
    inputs = sorted_unique(budget.profile.host.inputs[rows])
    firsts = (next(iter(budget.profile.inputs[each].decoded("shapes")), None) for each in inputs[inputs >= 0])
    shapes = [each for each in firsts if isinstance(each, list) and all(type(size) is int for size in each)]
    return max(shapes, key=math.prod, default=[])
