/** The figures' definitions. */
export const HINTS = {
  step: "From the step's start until its device work is done.",
  computation: "Time in which a kernel other than a collective runs. Without a device, a host operator.",
  communication: "Time in which a collective, a send or a receive runs.",
  overlap: "Time in which the worker both computes and communicates.",
  other: "The rest of the step: copies, data loading and idle time.",
  exposed: "Communication during which the worker computes nothing.",
  wait: "The part of communication before the last member arrives.",
  transfer: "The part of communication after the last member has arrived, in which the data is under way.",
  lag: "How far the worker arrives behind the median of the others in its stage. A lag that shows again at each gradient bucket counts once. A rank that passes a delay on has a lag too.",
  last: "The matched collectives at which this worker was the last to arrive.",
  gain: "What a step would gain, without the profiler, if the late ranks and slow links were as fast as their peers. It comes from a replay of a few ranks.",
  bubble: "Time in which a rank waits for another stage of its pipeline.",
  work: "The step less the bubble, waiting, and the transfers between stages or replicas. The stage with the most sets the pace.",
};
