/** The figures' definitions. */
export const HINTS = {
  step: "From the step's start until its device work is done.",
  computation: "Time in which a kernel other than a collective runs. Without a device, a host operator.",
  communication: "Time in which a collective, a send or a receive runs.",
  overlap: "Time in which the worker both computes and communicates.",
  other: "The rest of the step: copies, data loading and idle time.",
  exposed: "Communication that no computation hides.",
  wait: "The part of communication before the last member arrives: a call's duration less the shortest among the members.",
  transfer:
    "The part of communication after the last member has arrived: the shortest duration among the members.",
  lag: "How far the worker arrives behind the median of the others. A lag that shows again at each gradient bucket counts once.",
  last: "The matched collectives in which this worker's call is the shortest, and so the last to arrive.",
  atStake: "What a step would gain if this rank were no later than the latest of the others.",
};
