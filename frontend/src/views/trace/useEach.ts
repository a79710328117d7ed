import { useEffect, useState } from "preact/hooks";
import { getJson, type Params, type Progress, type Query, useRevision } from "../../ui";

interface Outcome<T> {
  key: string;
  data?: T[];
  error?: Error;
  progress?: Progress;
}

/** As `useApi`, for one request per worker. There is no data until all have answered these very requests. */
export function useEach<T>(route: string, requests: Params[] | null): Query<T[]> {
  const key = JSON.stringify([route, requests]);
  const revision = useRevision();
  const [outcome, setOutcome] = useState<Outcome<T>>();
  const [attempt, setAttempt] = useState(0);

  useEffect(() => {
    if (!requests) return;
    const controller = new AbortController();
    const { signal } = controller;
    const report = (news: Partial<Outcome<T>>) => signal.aborted || setOutcome({ key, ...news });
    const options = { signal, retry: attempt > 0, onProgress: (progress: Progress) => report({ progress }) };
    Promise.all(requests.map((params) => getJson<T>(route, params, options))).then(
      (data) => report({ data }),
      (error) => {
        report({ error });
        controller.abort();
      },
    );
    return () => controller.abort();
  }, [key, revision, attempt]);

  const current = outcome?.key === key ? outcome : undefined;
  return {
    data: current?.data,
    error: current?.error,
    progress: current?.progress,
    loading: requests !== null && !current?.data && !current?.error,
    retry() {
      setOutcome(undefined);
      setAttempt((count) => count + 1);
    },
  };
}
