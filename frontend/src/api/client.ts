/** The one client of the plugin's routes. */

/** Query parameters: null, undefined and "" are left out. */
export type Params = Record<string, string | number | boolean | null | undefined>;

export interface Progress {
  file: string;
  progress: number | null;
  done: number;
  total: number;
}

export interface RequestOptions {
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
  /** Read again a file that could not be read before. */
  retry?: boolean;
}

export class ApiError extends Error {
  /** The HTTP status, or 0 if the server was not reached. */
  readonly status: number;

  constructor(message: string, status: number) {
    super(message);
    this.status = status;
  }
}

/** Keeps a server that answers "loading" at once from being asked in a tight loop. */
const MIN_POLL_MS = 100;

/** Relative to the frame's <base>, so it holds under any path prefix or proxy. */
export function apiUrl(route: string, params: Params = {}): string {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== "");
  const query = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
  return query ? `${route}?${query}` : route;
}

async function errorOf(response: Response): Promise<ApiError> {
  const body = await response.json().catch(() => null);
  const fallback = `The server answered ${response.status} ${response.statusText}`.trim();
  return new ApiError(typeof body?.error === "string" ? body.error : `${fallback}.`, response.status);
}

/** Waits while the profile loads, and gives the final response. */
export async function request(
  route: string,
  params: Params,
  options: RequestOptions = {},
): Promise<Response> {
  const { signal, onProgress } = options;
  for (let retry = options.retry; ; retry = false) {
    const started = performance.now();
    const url = apiUrl(route, retry ? { ...params, retry: 1 } : params);
    const response = await fetch(url, { signal }).catch((error) => {
      throw signal?.aborted ? error : new ApiError("TensorBoard does not answer. Is it still running?", 0);
    });
    if (!response.ok) throw await errorOf(response);
    if (response.status !== 202) return response;
    const { loading } = await response.json();
    onProgress?.(loading);
    await new Promise((resolve) => setTimeout(resolve, started + MIN_POLL_MS - performance.now()));
  }
}

export async function getJson<T>(route: string, params: Params = {}, options?: RequestOptions): Promise<T> {
  return (await request(route, params, options)).json();
}
